"""The engine's front door: all that the layers above may import from it."""

from hornbeam._engine.arrays import (
    F32,
    F64,
    FLOAT32_MAX,
    I64,
    U32,
    U64,
    Array,
    Mask,
    SameTensor,
    on_host,
    squeezed,
)
from hornbeam._engine.backend import Device
from hornbeam._engine.boost.configuration import read_configuration, write_configuration
from hornbeam._engine.boost.evaluation import (
    constant_margins,
    evaluate,
    exposure_of,
    score_predictions,
)
from hornbeam._engine.boost.gradients import UserGradients
from hornbeam._engine.boost.learner import Learner, training_run
from hornbeam._engine.boost.model_params import given_with
from hornbeam._engine.boost.model_sync import ModelState, ModelUpdate
from hornbeam._engine.boost.saved_params import PARAMS_KEY, saved_params
from hornbeam._engine.config import CONFIG, Config
from hornbeam._engine.cpu.columns import merge_surveys, survey
from hornbeam._engine.cpu.device import CpuDevice
from hornbeam._engine.cpu.paging import LEAST_PAGE_BYTES, on_disk
from hornbeam._engine.cpu.relevance import QueryGroups
from hornbeam._engine.data.adapters import Features, is_matrix, read_columns, read_features
from hornbeam._engine.data.cache_file import join_on_disk, writing_cache
from hornbeam._engine.data.categories import (
    PADDING,
    FeatureCategories,
    as_categories,
    category_codes,
    normalised,
    recode,
)
from hornbeam._engine.data.checksum import checksum
from hornbeam._engine.data.dataset import FIELDS, ROW_FIELDS, Dataset
from hornbeam._engine.data.deriving import select_rows, with_categories
from hornbeam._engine.data.device_arrays import is_cudf, placed_like, to_host
from hornbeam._engine.data.fields import read_margins, read_query_ids, read_weights
from hornbeam._engine.data.joining import BatchJoiner, BatchLayout, merge_layouts
from hornbeam._engine.data.kinds import KINDS_KEY, Kinds, read_kinds, write_kinds
from hornbeam._engine.data.layouts import Dense, Matrix, starts_from
from hornbeam._engine.data.names import read_feature_names, read_feature_types, require_unique
from hornbeam._engine.data.numbers import collapsing_columns, require
from hornbeam._engine.data.pages import Cache
from hornbeam._engine.data.reshaping import as_scipy, columns_of, values_of
from hornbeam._engine.data.saved import load_dataset, save_dataset
from hornbeam._engine.data.survival_labels import time_ranges
from hornbeam._engine.data.value_checks import refuse_infinities, require_codes, warn_of_collapse
from hornbeam._engine.devices import device_holding
from hornbeam._engine.errors import (
    HornbeamError,
    HornbeamIndexError,
    HornbeamTypeError,
    NewerFormatError,
    NotBuiltError,
    NotFiniteError,
    file_errors,
    holding_warnings,
    listed,
    not_built,
    warn,
    within,
)
from hornbeam._engine.inference.predictor import ALL_ROUNDS, Predictor
from hornbeam._engine.inference.validation import ZEROS
from hornbeam._engine.kernels.sketch import Survey
from hornbeam._engine.maths import random
from hornbeam._engine.maths.compiled_loss import translate
from hornbeam._engine.maths.links import Log
from hornbeam._engine.maths.losses import UserLoss
from hornbeam._engine.metrics import is_maximized
from hornbeam._engine.metrics.lorenz import predicted_rates
from hornbeam._engine.model import summaries, ubjson
from hornbeam._engine.model.checks import all_below, array_of, check, require_storable, text_in
from hornbeam._engine.model.document_keys import AUTO_KEY, NOTES_KEY
from hornbeam._engine.model.dumps import Visit, dump, walk
from hornbeam._engine.model.features import FeatureMap, feature_map
from hornbeam._engine.model.forest import (
    LEAF,
    TREE_NODE,
    Model,
    Tree,
    by_depth,
    joined_nodes,
    trees_of,
)
from hornbeam._engine.model.reading import model_from, read_document, reading
from hornbeam._engine.model.writing import to_json, write_model
from hornbeam._engine.objectives import DEFAULT_OBJECTIVES, make_objective, objective_info
from hornbeam._engine.objectives.base import ObjectiveFunction, TaskName
from hornbeam._engine.params import (
    DEFAULT_MAX_BIN,
    Params,
    ParamsLike,
    parse_value,
    ranges,
    resolve,
)
from hornbeam._engine.params.other_libraries import CATBOOST_OBJECTIVES, LIGHTGBM_OBJECTIVES
from hornbeam._engine.params.reading import Given, by_public_name, parse_in
from hornbeam._engine.params.table import ROWS_BY_NAME
from hornbeam._engine.runtime.ahead_of_time import describe_kernels, variants_to_compile
from hornbeam._engine.runtime.cache import cache_folder
from hornbeam._engine.runtime.cluster import ALONE, Cluster, Communicator
from hornbeam._engine.runtime.files import naming_file, replacing, write_atomically
from hornbeam._engine.runtime.loading import object_code
from hornbeam._engine.runtime.threads import count_threads, get_thread_pool

__all__ = [
    "ALL_ROUNDS",
    "ALONE",
    "AUTO_KEY",
    "CATBOOST_OBJECTIVES",
    "CONFIG",
    "DEFAULT_MAX_BIN",
    "DEFAULT_OBJECTIVES",
    "F32",
    "F64",
    "FIELDS",
    "FLOAT32_MAX",
    "I64",
    "KINDS_KEY",
    "LEAF",
    "LEAST_PAGE_BYTES",
    "LIGHTGBM_OBJECTIVES",
    "NOTES_KEY",
    "PADDING",
    "PARAMS_KEY",
    "ROWS_BY_NAME",
    "ROW_FIELDS",
    "TREE_NODE",
    "U32",
    "U64",
    "ZEROS",
    "Array",
    "BatchJoiner",
    "BatchLayout",
    "Cache",
    "Cluster",
    "Communicator",
    "Config",
    "CpuDevice",
    "Dataset",
    "Dense",
    "Device",
    "FeatureCategories",
    "FeatureMap",
    "Features",
    "Given",
    "HornbeamError",
    "HornbeamIndexError",
    "HornbeamTypeError",
    "Kinds",
    "Learner",
    "Log",
    "Mask",
    "Matrix",
    "Model",
    "ModelState",
    "ModelUpdate",
    "NewerFormatError",
    "NotBuiltError",
    "NotFiniteError",
    "ObjectiveFunction",
    "Params",
    "ParamsLike",
    "Predictor",
    "QueryGroups",
    "SameTensor",
    "Survey",
    "TaskName",
    "Tree",
    "UserGradients",
    "UserLoss",
    "Visit",
    "all_below",
    "array_of",
    "as_categories",
    "as_scipy",
    "by_depth",
    "by_public_name",
    "cache_folder",
    "category_codes",
    "check",
    "checksum",
    "collapsing_columns",
    "columns_of",
    "constant_margins",
    "count_threads",
    "describe_kernels",
    "device_holding",
    "dump",
    "evaluate",
    "exposure_of",
    "feature_map",
    "file_errors",
    "get_thread_pool",
    "given_with",
    "holding_warnings",
    "is_cudf",
    "is_matrix",
    "is_maximized",
    "join_on_disk",
    "joined_nodes",
    "listed",
    "load_dataset",
    "make_objective",
    "merge_layouts",
    "merge_surveys",
    "model_from",
    "naming_file",
    "normalised",
    "not_built",
    "object_code",
    "objective_info",
    "on_disk",
    "on_host",
    "parse_in",
    "parse_value",
    "placed_like",
    "predicted_rates",
    "random",
    "ranges",
    "read_columns",
    "read_configuration",
    "read_document",
    "read_feature_names",
    "read_feature_types",
    "read_features",
    "read_kinds",
    "read_margins",
    "read_query_ids",
    "read_weights",
    "reading",
    "recode",
    "refuse_infinities",
    "replacing",
    "require",
    "require_codes",
    "require_storable",
    "require_unique",
    "resolve",
    "save_dataset",
    "saved_params",
    "score_predictions",
    "select_rows",
    "squeezed",
    "starts_from",
    "summaries",
    "survey",
    "text_in",
    "time_ranges",
    "to_host",
    "to_json",
    "training_run",
    "translate",
    "trees_of",
    "ubjson",
    "values_of",
    "variants_to_compile",
    "walk",
    "warn",
    "warn_of_collapse",
    "with_categories",
    "within",
    "write_atomically",
    "write_configuration",
    "write_kinds",
    "write_model",
    "writing_cache",
]
