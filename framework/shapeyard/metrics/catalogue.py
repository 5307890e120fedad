"""The metrics' names, as results files hold them and as people read them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetricInfo:
    title: str
    meaning: str
    higher_is_better: bool = True


METRICS = {
    "ap50": MetricInfo("AP50", "average precision at IoU 0.5, as pycocotools computes it"),
    "ap50_95": MetricInfo("AP50-95", "average precision, averaged over IoU 0.5 to 0.95"),
    "rp_auc": MetricInfo("RP-AUC", "area under the recall-precision curve, not interpolated"),
    "rp_eer": MetricInfo("RP-EER", "share of objects missed where precision equals recall", False),
    "recall_at_fppi": MetricInfo("Recall at 0.15 FPPI", "recall at 0.15 false positives an image"),
    "accuracy": MetricInfo("Accuracy", "share of images given the right label"),
    "roc_auc": MetricInfo("ROC-AUC", "area under the image-level ROC curve"),
    "roc_eer": MetricInfo("ROC-EER", "image-level error where both kinds are equal", False),
    "accuracy_at_eer": MetricInfo("Accuracy at EER", "accuracy at the equal-error point"),
}
