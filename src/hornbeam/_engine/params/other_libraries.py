"""What LightGBM's and CatBoost's names for parameters, objectives and metrics are here."""

_ROUNDS = "use n_estimators, num_boost_round or --rounds"
_STOPPING = "use the argument early_stopping_rounds"
_CATEGORIES = "columns of text or categories need no naming; for an array, use feature_types"
_CLASS_WEIGHT = "use class_weight in a classifier, or scale_pos_weight"
_GOSS = "use sampling_method='gradient_based' with subsample"
_ABSENT = "hornbeam has nothing like it"

# Each row has names that mean one thing, and what to do instead.
_LIGHTGBM = {
    "num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
    "num_boost_round n_estimators max_iter": _ROUNDS,
    "num_leaves num_leaf max_leaf max_leaf_nodes": (
        "use max_leaves, with grow_policy='lossguide' and max_depth=0"
    ),
    "shrinkage_rate": "use learning_rate",
    "min_data_in_leaf min_data_per_leaf min_data min_child_samples": "use min_samples_leaf",
    "min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian min_hessian": (
        "use min_child_weight"
    ),
    "min_gain_to_split min_split_gain": "use gamma",
    "lambda_l1 l1_regularization": "use reg_alpha",
    "lambda_l2 l2_regularization": "use reg_lambda",
    "max_tree_output max_leaf_output poisson_max_delta_step": "use max_delta_step",
    "feature_fraction sub_feature": "use colsample_bytree",
    "feature_fraction_bynode sub_feature_bynode": "use colsample_bynode",
    "bagging_fraction sub_row bagging": "use subsample",
    "bagging_freq subsample_freq": "subsample alone draws new rows for each tree",
    "data_sample_strategy top_rate other_rate": _GOSS,
    "boosting boosting_type boost": "use booster, or for a random forest num_parallel_tree",
    "drop_rate": "use rate_drop",
    "uniform_drop": "use sample_type",
    "extra_tree": "use extra_trees",
    "max_bins": "use max_bin",
    "cat_l2 min_data_per_group": "the nearest is cat_smooth",
    "categorical_feature categorical_features categorical_column cat_feature cat_column": (
        _CATEGORIES
    ),
    "monotone_constraint monotonic_cst mc": "use monotone_constraints",
    "is_unbalance unbalance unbalanced_sets": _CLASS_WEIGHT,
    "objective_type application app loss": "use objective",
    "num_classes": "use num_class",
    "metric metrics metric_types": "use eval_metric",
    "eval_at ndcg_at ndcg_eval_at map_at map_eval_at": "use an eval_metric such as 'ndcg@10'",
    "lambdarank_truncation_level": "use lambdarank_num_pair_per_sample",
    "lambdarank_norm": "use lambdarank_normalization",
    "early_stopping_round early_stopping_rounds early_stopping n_iter_no_change": _STOPPING,
    "early_stopping_min_delta first_metric_only": "use callback.EarlyStopping",
    "random_seed bagging_seed bagging_fraction_seed feature_fraction_seed data_random_seed "
    "data_seed drop_seed extra_seed objective_seed": "use random_state, which seeds all sampling",
    "num_threads num_thread nthreads": "use n_jobs",
    "device_type": "use device",
    "verbose": "use verbosity, or for each round's scores the argument verbose or verbose_eval",
    "use_quantized_grad": "use packed_sums",
    "deterministic force_col_wise force_row_wise": "the model is always the same, on any threads",
    "linear_tree linear_trees linear_lambda path_smooth max_drop min_data_in_bin use_missing "
    "subsample_for_bin bin_construct_sample_cnt feature_pre_filter monotone_penalty sigmoid "
    "reg_sqrt pos_bagging_fraction neg_bagging_fraction": _ABSENT,
}
_CATBOOST = {
    "iterations": _ROUNDS,
    "depth": "use max_depth",
    "l2_leaf_reg": "use reg_lambda",
    "rsm": "use colsample_bylevel",
    "border_count": "use max_bin",
    "one_hot_max_size": "use max_cat_to_onehot",
    "cat_features": _CATEGORIES,
    "ignored_features": "leave those columns out of the data",
    "loss_function": "use objective",
    "custom_metric custom_loss": "use eval_metric",
    "classes_count": "use num_class",
    "class_weights auto_class_weights": _CLASS_WEIGHT,
    "bootstrap_type bagging_temperature": "the nearest are subsample and sampling_method",
    "random_strength": "the nearest is extra_trees",
    "od_wait od_type use_best_model": _STOPPING,
    "eval_fraction": "use validation_fraction in an estimator",
    "thread_count": "use n_jobs",
    "task_type devices": "use device",
    "logging_level": "use verbosity",
    "allow_writing_files train_dir": "training writes no files",
    "nan_mode": "each split learns where missing values go",
    "text_features embedding_features leaf_estimation_iterations leaf_estimation_method "
    "max_ctr_complexity has_time langevin": _ABSENT,
}

LIGHTGBM_OBJECTIVES = {
    "regression": "reg:squarederror",
    "regression_l1": "reg:absoluteerror",
    "huber": "reg:pseudohubererror",
    "quantile": "reg:quantileerror",
    "poisson": "count:poisson",
    "gamma": "reg:gamma",
    "tweedie": "reg:tweedie",
    "binary": "binary:logistic",
    "cross_entropy": "reg:logistic",
    "multiclass": "multi:softprob",
    "lambdarank": "rank:ndcg",
    "rank_xendcg": "rank:ndcg",
}
CATBOOST_OBJECTIVES = {
    **dict.fromkeys(("RMSE", "MultiRMSE"), "reg:squarederror"),
    "MAE": "reg:absoluteerror",
    "Huber": "reg:pseudohubererror",
    **dict.fromkeys(("Quantile", "MultiQuantile"), "reg:quantileerror"),
    "Expectile": "reg:expectileerror",
    "Poisson": "count:poisson",
    "Tweedie": "reg:tweedie",
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiLogloss"), "binary:logistic"),
    "MultiClass": "multi:softprob",
    **dict.fromkeys(("YetiRank", "YetiRankPairwise", "LambdaMart"), "rank:ndcg"),
    **dict.fromkeys(("PairLogit", "PairLogitPairwise"), "rank:pairwise"),
    "Cox": "survival:cox",
    "SurvivalAft": "survival:aft",
}
"""The nearest objective to each of theirs. It has the same link, but for `SurvivalAft`."""

# By parameter: their values, and ours.
_VALUES: dict[str, dict[str, object]] = {
    "objective": {
        **LIGHTGBM_OBJECTIVES,
        **CATBOOST_OBJECTIVES,
        **dict.fromkeys(("regression_l2", "l2", "mse", "rmse"), "reg:squarederror"),
        **dict.fromkeys(("l1", "mae"), "reg:absoluteerror"),
        **dict.fromkeys(("softmax", "multiclassova"), "multi:softprob"),
        "xentropy": "reg:logistic",
    },
    "eval_metric": {
        **dict.fromkeys(("l2", "mse", "l2_root", "RMSE"), "rmse"),
        **dict.fromkeys(("l1", "MAE"), "mae"),
        **dict.fromkeys(("binary_logloss", "cross_entropy", "Logloss", "CrossEntropy"), "logloss"),
        **dict.fromkeys(("binary_error", "Accuracy"), "error"),
        **dict.fromkeys(("multi_logloss", "MultiClass"), "mlogloss"),
        **dict.fromkeys(("average_precision", "PRAUC"), "aucpr"),
        **dict.fromkeys(("poisson", "Poisson"), "poisson-nloglik"),
        **{name: name.lower() for name in ("AUC", "MAPE", "NDCG", "MAP", "Quantile")},
        "multi_error": "merror",
        "NormalizedGini": "gini",
        "BrierScore": "brier",
        "gamma": "gamma-nloglik",
        "gamma_deviance": "gamma-deviance",
    },
    "booster": {"gbdt": "gbtree"},
    "grow_policy": {"Depthwise": "depthwise", "Lossguide": "lossguide"},
    "max_depth": {"-1": 0},
    "verbosity": {"-1": 0},
}

NAME_ADVICE = {
    name: f"{library}'s: {advice}"
    for library, table in (("LightGBM", _LIGHTGBM), ("CatBoost", _CATBOOST))
    for names, advice in table.items()
    for name in names.split()
}


def value_advice(name: str, value: object) -> str:
    """A sentence that gives our spelling of another library's value, after a space; or nothing."""
    ours = _VALUES.get(name, {}).get(str(value).partition(":")[0])  # As in `Quantile:alpha=0.9`.
    return "" if ours is None else f" For LightGBM's or CatBoost's {value!r}, use {ours!r}."
