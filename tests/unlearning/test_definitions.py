"""What sets each method apart, checked by value."""

import copy
import math

import pytest
import torch
from tiny_models import FORGOTTEN, RECIPE, Rows, identical, passes, task, weights, whole
from torch import nn
from torch.nn import functional as F

from vestige import methods, unlearn
from vestige.training.devices import seeded
from vestige.training.information import fisher_information
from vestige.unlearning import pru
from vestige.unlearning.ascent import GradientAscent, NegGradPlus
from vestige.unlearning.bad_teacher import BadTeacher
from vestige.unlearning.boundary import BoundaryShrink
from vestige.unlearning.final_layers import FinetuneFinal, RetrainFinal
from vestige.unlearning.fisher import Fisher
from vestige.unlearning.parts import divergence, masked_targets
from vestige.unlearning.pru import PRU
from vestige.unlearning.random_labels import RandomLabels
from vestige.unlearning.retrain import Finetune, Retrain
from vestige.unlearning.salun import SalUn
from vestige.unlearning.scrub import SCRUB
from vestige.unlearning.sparse import Sparse
from vestige.unlearning.ssd import SSD
from vestige.unlearning.unroll import Unroll, UnrollF
from vestige.unlearning.unsc import UNSC

close = torch.testing.assert_close
PLAIN = {"epochs": 1, "batch_size": 999, "momentum": 0, "weight_decay": 0, "batch_norm": "eval"}


def slope(model, loss):
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(model.parameters()))])


def loss_slope(model, data):
    x, y, _ = whole(data)
    return slope(model, F.cross_entropy(model(x), y))


def perturbed(model):
    other = copy.deepcopy(model)
    with seeded(0), torch.no_grad():
        for parameter in other.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return other


def lessons(given):
    """For each training step on the whole forget set, the class that each row is pulled to, and the outputs.

    The gradient of the cross-entropy at the logits is negative at the target alone.
    """
    seen, x = [], whole(given.forget).x.flatten(1)

    def watch(model, inputs, logits):
        if model.training:
            order = (x[:, None] == inputs[0].flatten(1)).all(2).int().argmax(1)
            assert torch.equal(inputs[0].flatten(1)[order], x)
            logits.register_hook(lambda pull: seen.append((pull.argmin(1)[order], pull.shape[1])))

    given.model.register_forward_hook(watch)
    return seen


def test_bias_shift_lowers_one_bias_and_needs_no_data_for_a_named_head():
    model = task().model
    shifted = unlearn(model, "bias-shift", classes=FORGOTTEN, head="head").model
    close(shifted.head.bias - model.head.bias, torch.tensor([0, 0, 0, -25.0, 0]))
    assert (weights(shifted) != weights(model)).sum() == 1


def test_retraining_is_plain_training_whatever_the_original_was():
    given = task()
    expected = methods.train(given.factory, given.retain, RECIPE, seed=7, device="cpu")
    assert identical(given.run("retrain", seed=7).model, expected)
    assert identical(given._replace(model=perturbed(given.model)).run("retrain", seed=7).model, expected)


def test_retraining_without_the_forgotten_outputs_equals_training_a_narrower_head():
    given, kept = task("mlp"), [0, 1, 2, 4]
    x, y, _ = whole(given.retain)
    with seeded(7):
        initial = given.factory()
        narrow = copy.deepcopy(initial)
        narrow.head.weight, narrow.head.bias = (
            nn.Parameter(each[kept]) for each in initial.head.parameters()
        )
        methods.fit(narrow, methods.Data.from_arrays(x, y - (y > FORGOTTEN).long()), RECIPE)
    model = given.run(Retrain(forgotten_outputs="untrained"), seed=7).model
    close(model(x)[:, kept], narrow(x), atol=1e-4, rtol=1e-4)
    assert torch.equal(model.head.weight[FORGOTTEN], initial.head.weight[FORGOTTEN])


def test_no_epochs_of_finetuning_return_the_original():
    with pytest.warns(UserWarning, match="no effect"):
        assert identical(task().run(Finetune(epochs=0)).model, task().model)


@pytest.mark.parametrize(("kind", "afresh"), [(RetrainFinal, True), (FinetuneFinal, False)])
def test_final_layer_methods_touch_only_those_layers(kind, afresh):
    given, other = task(), task()
    other.model.head.weight.data.neg_()
    first, second = given.run(kind(epochs=2)).model, other.run(kind(epochs=2)).model
    assert identical(first.features, given.model.features)
    assert identical(first.head, second.head) == afresh
    deeper = given.run(kind(layers=2, epochs=1)).model
    same = [identical(*pair) for pair in zip(deeper.features, given.model.features, strict=True)]
    assert [index for index, kept in enumerate(same) if not kept] == [
        6,
        7,
    ]  # the last convolution and its norm


@pytest.mark.parametrize("kind", [RetrainFinal, FinetuneFinal])
@pytest.mark.parametrize("network", ["cnn", "transformer"])
def test_cached_features_give_the_same_weights_as_running_the_frozen_layers(kind, network):
    given, method = task(network), kind(epochs=3, batch_size=50)
    slow = given.run(method, retain=Rows(*whole(given.retain)[:2]))
    seen = passes(given.model)
    close(weights(given.run(method, forget=None).model), weights(slow.model))
    assert sum(len(x) for x in seen if len(x) > 8) == len(given.retain)


def test_one_step_of_gradient_ascent():
    given = task()
    expected = weights(given.model) + 0.5 * loss_slope(given.model, given.forget)
    close(weights(given.run(GradientAscent(lr=0.5, **PLAIN)).model), expected)


def test_neggrad_plus_mixes_the_two_gradients_and_is_finetuning_at_beta_one():
    given = task()
    step = 0.75 * loss_slope(given.model, given.retain) - 0.25 * loss_slope(given.model, given.forget)
    close(
        weights(given.run(NegGradPlus(beta=0.75, lr=0.5, **PLAIN)).model),
        weights(given.model) - 0.5 * step,
    )
    same = PLAIN | {"lr": 0.1, "batch_size": 16, "momentum": 0.9}
    assert identical(given.run(NegGradPlus(beta=1, **same)).model, given.run(Finetune(**same)).model)


@pytest.mark.parametrize(("labels", "drawn"), [("retained", {0, 1, 2, 4}), ("all", {0, 1, 2, 3, 4})])
def test_random_labels_are_redrawn_from_the_right_classes(labels, drawn):
    given = task()
    seen = lessons(given)
    given.run(RandomLabels(labels=labels, epochs=2))
    first, second = (targets.tolist() for targets, _ in seen)
    assert first != second and set(first + second) == drawn


def test_unroll_f_undoes_its_own_epoch_when_sigma_is_the_rate():
    given = task()
    model = given.run(UnrollF(lr=0.1, sigma=0.1, batch_size=16, batch_norm="train")).model
    close(weights(model), weights(given.model))
    assert not torch.equal(model.features[1].running_mean, given.model.features[1].running_mean)


def test_unroll_adds_back_only_the_forget_gradients():
    given = task("mlp")
    recorded, stepped = loss_slope(given.model, given.forget), copy.deepcopy(given.model)
    nn.utils.vector_to_parameters(weights(stepped) - 0.1 * recorded, stepped.parameters())
    expected = weights(stepped) - 0.1 * loss_slope(stepped, given.retain) + 0.7 * recorded
    close(weights(given.run(Unroll(lr=0.1, sigma=0.7, retain_batch_size=999)).model), expected)


def test_fisher_variances_by_hand():
    method, information = Fisher(alpha=2.0), torch.tensor([[0.5, 0.25], [0.0, 0.5]])
    close(method.variance(information, False, [0]), torch.tensor([[6.0, 6], [1002, 1002]]))
    close(method.variance(information, True, [0]), torch.tensor([[1e-3, 1e-3], [1020, 1020]]))
    close(method.variance(information[1], False, [0]), torch.tensor([20000.0, 40]))


def test_fisher_adds_that_noise_and_resets_only_the_heads_forgotten_row():
    given, method = task("mlp"), Fisher(alpha=1e-5)
    before, after = given.model.features[1].weight, given.run(method).model.features[1].weight
    variance = method.variance(fisher_information(given.model, given.retain)[before], False, [])
    assert ((after - before) / variance.sqrt()).std().item() == pytest.approx(1, abs=0.1)
    quiet = given.run(Fisher(alpha=0)).model
    assert (weights(quiet) != weights(given.model)).sum() == 16 + 1
    assert quiet.head.weight[FORGOTTEN].square().mean().sqrt().item() == pytest.approx(
        math.sqrt(1e-3), rel=0.5
    )


@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_boundary_shrink_trains_clean_inputs_towards_the_originals_view_of_their_neighbours(epsilon):
    given = task()
    seen = lessons(given)
    x, y, _ = whole(given.forget)
    (direction,) = torch.autograd.grad(F.cross_entropy(given.model(x.requires_grad_()), y), x)
    pixels = ((x * 0.35 + 0.3 + epsilon * direction.sign()).clamp(0, 1) * 255).round() / 255
    expected = given.model((pixels - 0.3) / 0.35).argmax(1)
    assert torch.equal(expected, given.model(x).argmax(1)) == (epsilon == 0)
    given.run(BoundaryShrink(epsilon=epsilon, lr=0.1, epochs=3, batch_norm="train"))
    assert [targets.tolist() for targets, _ in seen] == 3 * [expected.tolist()]


def test_boundary_shrinks_cached_targets_are_those_of_each_step():
    given, method = task(), BoundaryShrink(epsilon=0.5, batch_size=16)
    rows = whole(given.forget)[:2]
    assert identical(given.run(method, forget=rows).model, given.run(method, forget=Rows(*rows)).model)


def test_pgd_stays_an_image_within_epsilon_and_raises_the_loss():
    given = task()
    batch = whole(given.forget)
    with seeded(0):
        near = BoundaryShrink(attack="pgd", epsilon=0.2).neighbours(given.model, batch, given.forget.pixels)
    levels = (near * 0.35 + 0.3) * 255
    close(levels, levels.round().clamp(0, 255), atol=1e-3, rtol=0)
    assert ((near - batch.x) * 0.35).abs().max().item() == pytest.approx(0.2, abs=1e-5)
    assert F.cross_entropy(given.model(near), batch.y) > 5 * F.cross_entropy(given.model(batch.x), batch.y)


def test_boundary_expand_trains_towards_an_output_that_it_then_deletes():
    given = task()
    seen = lessons(given)
    model = given.run("boundary-expand").model
    assert {(label, outputs) for targets, outputs in seen for label in targets.tolist()} == {(5, 6)}
    assert model.head.weight.shape == given.model.head.weight.shape
    assert not torch.equal(weights(model.features), weights(given.model.features))


def test_bad_teacher_takes_the_step_that_its_two_teachers_ask_for_whatever_the_labels():
    given = task("mlp")
    with seeded(0):
        untrained = given.factory()
    (gone, _, _), (kept, labels, _) = whole(given.forget), whole(given.retain)
    target = (torch.cat([untrained(gone), given.model(kept)]).detach() / 2).softmax(1)
    loss = -(target * (given.model(torch.cat([gone, kept])) / 2).log_softmax(1)).sum(1).mean()
    method = BadTeacher(retain_share=1, temperature=2, optimizer="sgd", lr=0.1, epochs=1, batch_size=999)
    model = given.run(method, retain=(kept, torch.full_like(labels, FORGOTTEN)), classes=()).model
    close(weights(model), weights(given.model) - 0.1 * slope(given.model, loss))
    assert divergence(untrained(gone), model(gone), 1) < divergence(untrained(gone), given.model(gone), 1)
    assert identical(given.run(BadTeacher(student="untrained", epochs=0)).model, untrained)


def test_a_teacher_made_without_a_factory_keeps_no_weight():
    given = task("transformer")
    teacher = given.run(BadTeacher(student="untrained", epochs=0), factory=None).model
    assert not (weights(teacher) == weights(given.model)).any()


def test_sparse_leaves_the_smallest_convolution_weights_at_zero():
    given = task()
    model = given.run(Sparse(sparsity=0.95)).model
    before, after = (
        [net.features[index].weight.flatten() for index in (0, 3, 6)] for net in (given.model, model)
    )
    pruned = torch.cat(after) == 0
    assert pruned.sum() == round(0.95 * len(pruned))
    assert torch.cat(before)[pruned].abs().max() <= torch.cat(before)[~pruned].abs().min()
    assert len({(layer == 0).float().mean().item() for layer in after}) == 3
    assert model.head.weight.all()


def test_the_l1_penalty_fades_over_the_epochs():
    given = task("mlp")
    expected = copy.deepcopy(given.model)
    for gamma in (0.01, 0.005):
        step = loss_slope(expected, given.retain) + gamma * weights(expected).sign()
        nn.utils.vector_to_parameters(weights(expected) - 0.1 * step, expected.parameters())
    method = Sparse(mode="l1", gamma=0.01, lr=0.1, **PLAIN | {"epochs": 2})
    close(weights(given.run(method).model), weights(expected))


def test_scrub_steps_away_from_an_unchanged_teacher_and_then_repairs():
    def distance(student, data):
        teacher, own = ((net(whole(data).x) / 4).log_softmax(1) for net in (given.model, student))
        return 16 * (teacher.exp() * (teacher - own)).sum(1).mean()

    def from_a_perturbed_student(model, request):
        student = perturbed(model)
        SCRUB(alpha=0.3, gamma=0.6, lr=0.05, forget_batch_size=999, **PLAIN)(student, request)
        assert identical(request.original, given.model)
        return student

    given = task()
    student = perturbed(given.model)
    before = distance(student, given.forget)
    nn.utils.vector_to_parameters(weights(student) + 0.05 * slope(student, before), student.parameters())
    assert distance(student, given.forget) > before
    repair = 0.6 * loss_slope(student, given.retain) + 0.3 * slope(student, distance(student, given.retain))
    close(weights(given.run(from_a_perturbed_student).model), weights(student) - 0.05 * repair)


def test_scrubs_milestones_divide_its_rate_by_ten():
    given, settings = task("mlp"), PLAIN | {"lr": 0.1, "forget_epochs": 0}
    once, twice, slowed = (
        weights(given.run(SCRUB(**settings | changes)).model)
        for changes in ({}, {"epochs": 2}, {"epochs": 2, "milestones": [1]})
    )
    close(slowed - once, (twice - once) / 10, atol=1e-6, rtol=0)


def test_salun_changes_only_the_salient_weights_despite_decay_and_momentum():
    given = task()
    method = SalUn(share=0.3, weight_decay=0.1, momentum=0.9, epochs=3, use_retain=False, batch_size=21)
    halves = given.forget.subset(range(21)), given.forget.subset(range(21, len(given.forget)))
    saliency = sum(loss_slope(given.model, half) for half in halves).abs()
    moved = weights(given.run(method).model) != weights(given.model)
    assert moved.sum() == math.floor(0.3 * len(moved))
    assert saliency[moved].min() >= saliency[~moved].max()


def test_unsc_moves_no_weight_along_the_retained_subspace():
    given, method = task(), UNSC(energy=0.9, lr=0.5)
    bases, model = method.subspaces(given.model, given.retain), given.run(method).model
    assert len(bases) == 4
    for before, after in zip(given.model.parameters(), model.parameters(), strict=True):
        if before in bases:
            assert (after - before).abs().max() > 1e-4
            assert ((after - before).flatten(1) @ bases[before]).abs().max() < 1e-6
        else:
            assert torch.equal(before, after)


def test_unsc_at_full_energy_protects_every_retained_class():
    given = task("mlp")
    few = given.retain.subset(range(8))
    assert set(few.labels) == {0, 1, 2, 4}
    model = given.run(UNSC(energy=1, lr=0.05), retain=few).model
    close(model(whole(few).x), given.model(whole(few).x), atol=1e-4, rtol=0)
    assert (model(whole(given.forget).x) - given.model(whole(given.forget).x)).abs().max() > 1


@pytest.mark.parametrize("copies", [1, 5])  # fewer patches than inputs, and more
def test_unsc_keeps_the_fewest_directions_that_reach_the_energy(copies):
    """The first class covers one axis, which holds 30% of the second's energy. 60% and 9% reach 95%."""
    second = torch.diag(torch.tensor([1.0, 60, 9, 30]).sqrt()).repeat(copies, 1)
    data = methods.Data.from_arrays(torch.cat([torch.eye(4)[3:], second]), [0] + [1] * len(second))
    (basis,) = UNSC(energy=0.95).subspaces(nn.Linear(4, 2), data).values()
    close(basis.abs(), torch.eye(4)[:, [3, 1, 2]])


def test_pru_targets_keep_the_other_classes_ratios_however_sure_the_model_was():
    logits = torch.tensor([[0.0, math.log(3), 500]])
    close(
        masked_targets(nn.Identity(), logits, torch.tensor([False, False, True])),
        torch.tensor([[0.25, 0.75, 0]]),
    )


def test_masked_distillation_steps_towards_the_originals_retained_probabilities():
    given = task("mlp")
    logits = given.model(whole(given.forget + given.retain).x) / 2
    kept = [0, 1, 2, 4]
    loss = -4 * (logits[:, kept].softmax(1).detach() * logits.log_softmax(1)[:, kept]).sum(1).mean()
    settings = {"temperature": 2, "optimizer": "sgd", "lr": 0.1, "epochs": 1, "batch_size": 999}
    model = given.run("masked-distillation", settings=settings).model
    close(weights(model), weights(given.model) - 0.1 * slope(given.model, loss))


def test_pru_distances_by_hand():
    points = torch.tensor([[0.0], [2], [7], [10], [14], [30]])
    members = F.one_hot(torch.tensor([0, 0, 0, 2, 2, 3]), 5).float()
    assert pru.within(points, members).item() == pytest.approx(((2 + 7 + 5) / 3 + 4) / 2)
    assert pru.between(points, members, 2).item() == pytest.approx(2 / ((9 + 27 + 18) / 3), rel=1e-5)
    assert pru.between(points[:3], members[:3], 2) == pru.within(points[4:], members[4:]) == 0


def test_pru_shifts_only_the_features_and_refines_what_it_is_told_to():
    def moved(**settings):
        model = given.run(PRU(**{"rounds": 2, "shift_lr": 0, "refine_lr": 0} | settings)).model
        return [
            part
            for part in ("features", "head")
            if not identical(*(getattr(each, part) for each in (model, given.model)))
        ]

    given = task("mlp")
    assert moved(shift_lr=1e-3, refine="head") == moved(refine_lr=1e-3) == ["features"]
    assert moved(refine_lr=1e-3, refine="head") == ["head"]
    steps = lessons(given)
    moved(refine_lr=1e-3, refine_epochs=2)
    assert len(steps) == 2 * (1 + 2)


def test_ssd_dampens_by_the_ratio_of_importances():
    def importance(data):
        parts = torch.arange(len(data)).split(16)
        return torch.stack([loss_slope(given.model, data.subset(part)) ** 2 for part in parts]).mean(0)

    given = task()
    forget, everything = importance(given.forget), importance(given.retain + given.forget)
    selected, before = forget > 2 * everything, weights(given.model)
    result = given.run(SSD(alpha=2, dampening=2.5, batch_size=16))
    after = weights(result.model)
    close(after, torch.where(selected, before * (2.5 * everything / forget).clamp(max=1), before))
    assert (after.abs() <= before.abs()).all() and (after * before >= 0).all()
    assert f"Selected {selected.sum():,} of" in result.notes[0] and selected.any()


def test_ssd_changes_nothing_when_everything_is_to_be_forgotten():
    given, method = task(), SSD(alpha=1)
    importance = method.importance(given.model, given.forget)
    assert method.dampen(given.model, importance, importance) == 0
    assert identical(given.model, task().model)
