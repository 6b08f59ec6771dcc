"""scikit-learn's classifiers, with its defaults except where one fails. `idsenv.methods` names these functions."""

from typing import Any

from sklearn import ensemble, linear_model, naive_bayes as bayes, neural_network
from sklearn.svm import SVC


def logistic_regression(seed: int) -> Any:
    return linear_model.LogisticRegression(max_iter=500, random_state=seed)


def svm(seed: int) -> Any:
    return SVC(random_state=seed)


def random_forest(seed: int) -> Any:
    return ensemble.RandomForestClassifier(random_state=seed)


def gradient_boosting(seed: int) -> Any:
    """Early stopping, and no L2, both break on a class with a few records."""
    return ensemble.HistGradientBoostingClassifier(early_stopping=False, l2_regularization=1, random_state=seed)


def adaboost(seed: int) -> Any:
    return ensemble.AdaBoostClassifier(random_state=seed)


def naive_bayes(seed: int) -> Any:
    return bayes.GaussianNB()


def mlp(seed: int) -> Any:
    return neural_network.MLPClassifier(random_state=seed)
