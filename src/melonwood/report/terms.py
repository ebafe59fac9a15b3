"""The terms in a table of scores, for a reader who has not met them."""

TITLES = {
    "auc": "AUC",
    "brier": "Brier",
    "f1": "F1",
    "mae": "MAE",
    "mse": "MSE",
    "r2": "R²",
    "rmse": "RMSE",
}
MEANINGS = {
    "cost": "What the mistakes cost, on average over all rows.",
    "accuracy": "The share of rows that are given the right class.",
    "error": "The share of rows that are given a wrong class.",
    "balanced_accuracy": "The accuracy if all classes were equally common.",
    "precision": "Of the rows that are given a class, the share that truly have it.",
    "recall": "Of the rows that truly have a class, the share that are given it.",
    "f1": "A mean of precision and recall, which is high only if both are. 1 is perfect.",
    "auc": "How often a row of the class is ranked above one outside it. Guessing gets 0.5.",
    "average_precision": "The precision, averaged over every level of recall. 1 is perfect.",
    "brier": "The squared error of the predicted probabilities. 0 is perfect.",
    "log_loss": "An error of the predicted probabilities that punishes false certainty hardest.",
    "mse": "The mean of the squared errors, in which large errors count most.",
    "rmse": "The root of the mean squared error, in the unit of what is predicted.",
    "mae": "The mean size of an error, in the unit of what is predicted.",
    "r2": "The share of the variation that is explained. Predicting the mean gets about 0.",
    "training": "The first column's measure, on rows that the model had learnt from.",
    "baseline": "Ignores every column, and gives all rows the same answer.",
    "flag all": "Gives every row the positive class.",
    "flag none": "Gives no row the positive class.",
}
