"""Losses on (batch, steps, outputs) logits. Each returns one value for each scene."""

from keras import ops

from earshot_training.mixing.sound_scene import NEGATIVE, POSITIVE
from earshot_training.networks.layers import Tensor

_TEMPERATURE = 2.0
_MASKED_LOGIT = -30.0


def compute_label_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """Mean and maximum terms over the positive steps and over the negative steps.

    One step decides a hit or a false alarm, which the maximum terms model.
    """
    positive, negative = ops.equal(labels, POSITIVE), ops.equal(labels, NEGATIVE)
    positive_count = ops.sum(ops.cast(positive, "float32"), axis=1)
    positive_sum = ops.sum(ops.where(positive, ops.softplus(-logits), 0.0), axis=1)
    best_positive = ops.max(ops.where(positive, logits, _MASKED_LOGIT), axis=1)
    negative_losses = ops.where(negative, ops.softplus(logits), 0.0)
    losses = (
        positive_sum / ops.maximum(positive_count, 1.0)
        + 0.5 * ops.softplus(-best_positive) * ops.minimum(positive_count, 1.0)
        + 4 * ops.mean(negative_losses, axis=1)
        + ops.max(negative_losses, axis=1)
    )
    return ops.sum(losses, axis=1)


def compute_distillation_loss(teacher_logits: Tensor, logits: Tensor) -> Tensor:
    """The divergence of the softened probabilities at each step, and of each scene's maximum.

    The last output, speech, is easy to label and learns from the labels alone.
    """
    teacher_logits, logits = teacher_logits[..., :-1], logits[..., :-1]
    steps = ops.mean(_compute_divergence(teacher_logits, logits), axis=1)
    maxima = _compute_divergence(ops.max(teacher_logits, axis=1), ops.max(logits, axis=1))
    return _TEMPERATURE**2 * ops.sum(4 * steps + 0.5 * maxima, axis=1)


def _compute_divergence(teacher_logits: Tensor, logits: Tensor) -> Tensor:
    teacher, student = teacher_logits / _TEMPERATURE, logits / _TEMPERATURE
    return (
        ops.softplus(student) - ops.softplus(teacher) - ops.sigmoid(teacher) * (student - teacher)
    )
