# A Spark master and two workers on one machine. docs/deployment.md has the rest.
#
#   docker compose run --rm demo                 start the cluster and run the demo on it
#   docker compose --profile airflow up -d       the cluster with Airflow, at 127.0.0.1:8088
#   docker compose --profile '*' down            stop; add --volumes to delete the data too
#
# Spark asks for no password here, so its port 7077 is not published and its pages are only local.
name: sspc

x-environment: &environment
  NUMBA_CACHE_DIR: /data/.cache # shared, so that kernels are compiled once and outlive containers

x-container: &container
  build: { context: ., target: spark }
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  environment: *environment

x-health: &health
  interval: 10s
  timeout: 30s
  retries: 6
  start_period: 60s

x-worker: &worker
  <<: *container
  restart: unless-stopped
  depends_on:
    master: { condition: service_healthy }
  environment:
    <<: *environment
    SPARK_WORKER_CORES: ${SSPC_WORKER_CORES:-2}
    SPARK_WORKER_MEMORY: ${SSPC_WORKER_MEMORY:-2g}
    SPARK_WORKER_DIR: /home/sspc/work
    SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true

x-airflow: &airflow
  <<: *container
  build: { context: ., target: airflow }
  profiles: [airflow]
  restart: unless-stopped
  volumes: ["data:/data", "airflow:/var/lib/airflow"]
  depends_on:
    airflow-database: { condition: service_completed_successfully }
  environment:
    <<: *environment
    AIRFLOW__CORE__DAGS_FOLDER: /opt/sspc/dags
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__PARALLELISM: "2"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow:8088/execution/
    AIRFLOW_CONN_SPARK_DEFAULT: '{"conn_type": "spark", "host": "spark://master:7077"}'
    # The nightly DAG's defaults.
    SSPC_INPUT: ${SSPC_INPUT:-/data/input.csv}
    SSPC_OUTPUT: /data/nightly
    SSPC_ID: ${SSPC_ID:-}
    SSPC_LABEL: ${SSPC_LABEL:-}

services:
  master:
    <<: *container
    hostname: master
    restart: unless-stopped
    command: >-
      spark-class org.apache.spark.deploy.master.Master --host master --port 7077 --webui-port 8080
    environment:
      <<: *environment
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: curl --fail --silent http://master:8080/json/ | grep --quiet ALIVE

  worker-1:
    <<: *worker
    hostname: worker-1
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker --host worker-1 --webui-port 8081
      spark://master:7077
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      <<: *health
      # A worker names its master once it has registered.
      test: curl --fail --silent http://worker-1:8081/json/ | grep --quiet spark://master:7077

  worker-2:
    <<: *worker
    hostname: worker-2
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker --host worker-2 --webui-port 8082
      spark://master:7077
    ports: ["127.0.0.1:8082:8082"]
    healthcheck:
      <<: *health
      test: curl --fail --silent http://worker-2:8082/json/ | grep --quiet spark://master:7077

  # Any other command runs the same way: docker compose run --rm demo sspc cluster ...
  demo:
    <<: *container
    profiles: [demo]
    command: sspc demo --master spark://master:7077 --output /data/demo --overwrite
    depends_on: &workers
      worker-1: { condition: service_healthy }
      worker-2: { condition: service_healthy }

  airflow-database:
    <<: *airflow
    command: airflow db migrate
    restart: "no"
    depends_on: *workers

  airflow:
    <<: *airflow
    hostname: airflow
    command: airflow api-server --host airflow --port 8088
    ports: ["127.0.0.1:8088:8088"]
    healthcheck:
      <<: *health
      test: curl --fail --silent http://airflow:8088/api/v2/monitor/health

  airflow-scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs # the logs are on the shared volume
    depends_on:
      airflow: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: airflow jobs check --job-type SchedulerJob --local

  airflow-dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck:
      <<: *health
      test: airflow jobs check --job-type DagProcessorJob --local

volumes:
  data:
  airflow:
