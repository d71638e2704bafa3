"""Descriptions of labelled frames, made without a search."""

import numpy as np

from sspc_spark.model.description.describe import describe
from sspc_spark.model.description.labelled import LabelledArray
from sspc_spark.model.schema import Schema
from sspc_spark.reading.arrays import read_array


def described(frame, labels, outcomes=(), categories=None):
    labels = np.asarray(labels)
    features = read_array(frame.drop(columns=list(outcomes)), categories)
    others = [read_array(frame[list(outcomes)])] if outcomes else []
    values = np.column_stack([features.values, *(one.values for one in others)])
    schema = others[0].schema if others else Schema(())
    return describe(
        LabelledArray(values, labels), features.schema, schema, np.bincount(labels + 1)[1:], {}
    )
