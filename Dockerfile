# One image for the master, the workers and the driver; `--target airflow` adds Airflow to it.
FROM python:3.11-slim-bookworm AS spark

# Spark's scripts need ps, and the health checks curl.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps curl \
 && rm -rf /var/lib/apt/lists/*

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home sspc \
 && install --directory --owner sspc --group sspc /data /var/lib/airflow

WORKDIR /opt/sspc
COPY setup.py pyproject.toml README.md LICENSE ./
COPY sspc_spark sspc_spark
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir .
COPY conf conf
COPY jobs jobs

ENV PATH=/opt/venv/bin:$PATH
ENV PYSPARK_PYTHON=/opt/venv/bin/python
USER 10001
WORKDIR /data
CMD ["sspc", "--help"]


FROM spark AS airflow

USER root
COPY dags /opt/sspc/dags
RUN /usr/local/bin/python -m venv /opt/airflow \
 && /opt/airflow/bin/pip install --no-cache-dir --requirement /opt/sspc/dags/requirements.txt

# Last, so that python and spark-submit stay the package's.
ENV PATH=$PATH:/opt/airflow/bin
ENV AIRFLOW_HOME=/var/lib/airflow
USER 10001
CMD ["airflow", "--help"]
