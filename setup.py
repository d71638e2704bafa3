from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="sspc_spark",
    version="0.1.0",
    description="Subspace clustering on Spark: the groups hidden in a few columns of a wide table",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["sspc_spark*"]),
    include_package_data=True,
    package_data={"": ["py.typed", "*.html", "*.css", "*.js", "*.properties"]},
    install_requires=[
        "findspark>=2",
        "numba>=0.61",
        "numpy>=2",
        "pyarrow>=18",
        "pyspark>=4.3,<5",
        "rich>=13",
        "scikit-learn>=1.6",
        "scipy>=1.14",
        "threadpoolctl>=3",
    ],
    extras_require={"dev": ["hypothesis", "mypy", "pandas", "psutil", "pytest", "ruff"]},
    entry_points={"console_scripts": ["sspc = sspc_spark.cli.main:main"]},
)
