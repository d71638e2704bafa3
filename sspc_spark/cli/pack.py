"""`sspc pack`."""

import shlex
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sspc_spark.options.pack import PackOptions

if TYPE_CHECKING:
    from sspc_spark.pipelines.context import Context

SUMMARY = "Build the package's zip and its packed libraries, for spark-submit to ship."
ARGUMENTS: dict[str, str] = {}
OPTIONS = (PackOptions,)

_OUTPUT = "dist/spark"


def run(values: dict[str, Any], context: "Context") -> str:
    from sspc_spark.pipelines.pack import ENVIRONMENT, PACKAGE_ZIP, run_pack

    if context.common.output is None:
        context.common = replace(context.common, output=_OUTPUT, overwrite=True)
    options = PackOptions.taken_from(values)
    folder = run_pack(context, options)
    flags = [["--py-files", (folder / PACKAGE_ZIP).as_uri()]]
    if not options.zip_only:
        flags.append(["--archives", f"{(folder / ENVIRONMENT).as_uri()}#environment"])
    on_workers = options.python if options.zip_only else "./environment/bin/python"
    flags.append(["--conf", f"spark.pyspark.python={on_workers}"])
    flags.append(["--conf", f"spark.pyspark.driver.python={sys.executable}"])
    lines = " \\\n".join(f"  {shlex.join(words)}" for words in flags)
    return f"Packed in {folder}. Give spark-submit these, before the job's file:\n\n{lines}"
