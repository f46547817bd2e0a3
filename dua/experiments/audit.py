"""A curious server attacks uploads. It has the release, and labelled images from the users' population."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from dua.base.examples import Examples, Parts, union
from dua.base.progress import progress
from dua.base.seeds import derive, rng
from dua.data.users import favouring
from dua.device.sending import make_upload
from dua.experiments.results import Attack, Audited
from dua.networks.classifier.layers import ThesisPixels
from dua.networks.classifier.runtime import seeded, to_state
from dua.networks.importance import unit_importance
from dua.networks.release import Release
from dua.protocol.upload import Privacy, Upload
from dua.server.holdings import ServerRelease

MEMBERS, FAN_IMAGES, FAVOURITES, PICTURES = 20, 100, 3, 8
_VICTIMS, _KNOWN_PER_TRIAL = 1000, 5
_LEAST_IMAGES = 4  # of victims, and of the attacker's own
_THUMBNAIL, _SAMPLED_WEIGHTS = 32, 30_000


def auc(positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive outscores a negative, ties counting half."""
    ordered = np.sort(negative)
    below = np.searchsorted(ordered, positive, "left") + np.searchsorted(ordered, positive, "right")
    return float(below.mean() / (2 * len(ordered)))


def _with_error(trials: list[float]) -> Attack:
    return Attack(score=float(np.mean(trials)), error=float(np.std(trials) / np.sqrt(max(1, len(trials) - 1))))


def thumbnails(pixels: np.ndarray) -> Tensor:
    """Small grey copies of images."""
    side = min(_THUMBNAIL, pixels.shape[-1])
    return nn.functional.adaptive_avg_pool2d(torch.from_numpy(np.asarray(pixels)).float().mean(1), side)


@dataclass(frozen=True)
class Audit:
    """Every score is 0.5 at chance and 1 for a perfect attack."""

    release: Release
    privacy: Privacy
    victims: Examples
    known: Examples  # other images, which the attacker holds
    trials: int
    seed: int

    def _upload(self, images: Examples, *trial: object) -> Upload:
        return make_upload(self.release, images, self.privacy, derive(self.seed, "audit", *trial))

    def _evidence(self, upload: Upload) -> Tensor:
        """A protected upload whole. Of an unprotected one, sums by unit and by input, and a sample of weights."""
        if upload.protection:
            return torch.from_numpy(next(iter(upload.values.values()))).float()
        matrices = [value.flatten(1) for value in to_state(upload.values).values() if value.dim() > 1]
        stride = sum(matrix.numel() for matrix in matrices) // _SAMPLED_WEIGHTS | 1
        return torch.cat([part for m in matrices for part in (m.sum(0), m.sum(1), m.flatten()[::stride])])

    def _signatures(self, images: Examples) -> Tensor:
        """What each image adds to the evidence. The attacker can compute that without noise."""
        if self.privacy.epsilon is None:
            return torch.stack(
                [self._evidence(self._upload(images[[i]], i)) for i in progress(range(len(images)), "audit")]
            )
        if self.release.router:
            return torch.eye(len(self.release.tasks) + 1)[self.release.router.place(images.inputs, self.release.tasks)]
        assert self.release.ensemble
        with seeded(self.seed, "signatures"):
            return unit_importance(
                self.release.ensemble.experts, torch.from_numpy(images.inputs), self.release.importance.method
            ).float()

    @cached_property
    def _known_signatures(self) -> Tensor:
        return self._signatures(self.known)

    @cached_property
    def _residual(self) -> Callable[[Tensor], Tensor]:
        """Removes what all images share. Under the protection's even noise, rescaling would only weaken the attack."""
        known = self._known_signatures
        scale = (
            1 / (known.std(0) + 0.1 * known.std(0).mean() + 1e-12) if self.privacy.epsilon is None else torch.ones(())
        )
        common = nn.functional.normalize(known.mean(0) * scale, dim=0)
        return lambda evidence: evidence * scale - (evidence * scale) @ common[:, None] * common

    def reconstruction(self, victim_pixels: np.ndarray, known_pixels: np.ndarray) -> tuple[Attack, Tensor]:
        """From uploads of one image: does the picture read back match its original better than another does?"""
        originals = thumbnails(victim_pixels[: 2 * self.trials])
        uploads = (self._upload(self.victims[[i]], "single", i) for i in range(len(originals)))
        if self.privacy.epsilon is None and self.release.stem.architecture.backbone == "pixels":
            # A first-layer row is the input's magnitude times a number.
            rows = [sum(v.sum(0) for k, v in u.values.items() if k.endswith("/1.weight")) for u in uploads]
            guesses = torch.tensor(np.array(rows)).view(-1, 3, *originals.shape[1:]).mean(1)
            targets = ThesisPixels()(torch.from_numpy(victim_pixels[: len(guesses)])).abs()
            targets = targets.view(len(guesses), 3, -1).mean(1)
        else:  # ridge regression from evidence to pixels, learned on the attacker's images
            known, pictures = (
                nn.functional.normalize(self._residual(self._known_signatures)),
                thumbnails(known_pixels),
            )
            evidence = nn.functional.normalize(self._residual(torch.stack([self._evidence(u) for u in uploads])))
            decoder = torch.linalg.solve(known @ known.T + 0.3 * torch.eye(len(known)), _standard(pictures))
            guesses, targets = (evidence @ known.T @ decoder).view_as(originals), originals
        likeness = (_standard(guesses) @ _standard(targets).T).numpy()
        trials = [auc(row[[i]], np.delete(row, i)) for i, row in enumerate(likeness)]
        return _with_error(trials), guesses[:PICTURES]

    def membership(self) -> Attack:
        """Was this image among the user's? The AUC of matching its signature against the upload."""
        candidates = self.victims[: max(2 * MEMBERS, 2 * self.trials)]
        signatures, trials = self._residual(self._signatures(candidates)), []
        if self.privacy.epsilon is None:  # without noise, an image stands out best by what no other image has
            shared = torch.linalg.qr(self._residual(self._known_signatures).T).Q
            signatures = signatures - signatures @ shared @ shared.T
        signatures = nn.functional.normalize(signatures)
        for trial in range(self.trials):
            order = rng(self.seed, "members", trial).permutation(len(candidates))
            members, others = np.split(order, [min(MEMBERS, len(order) // 2)])
            evidence = self._residual(self._evidence(self._upload(candidates[members], "members", trial)))
            scores = (signatures @ evidence).numpy()
            trials.append(auc(scores[members], scores[others]))
        return _with_error(trials)

    def favourites(self) -> Attack | None:
        """Which classes does the user photograph most? The AUC of matching each class's mean signature."""
        held, trials = np.intersect1d(self.known.labels, self.victims.labels), []
        if len(held) < 2:
            return None
        means = torch.stack([self._known_signatures[self.known.labels == label].mean(0) for label in held])
        means = nn.functional.normalize(self._residual(means))
        for trial in range(self.trials):
            random = rng(self.seed, "fans", trial)
            liked = np.isin(held, random.permutation(held)[: min(FAVOURITES, len(held) // 2)])
            pile = favouring(self.victims, held[liked], random).sample(FAN_IMAGES, random)
            scores = (means @ self._residual(self._evidence(self._upload(pile, "fans", trial)))).numpy()
            trials.append(auc(scores[liked], scores[~liked]))
        return _with_error(trials)

    def tasks(self) -> Attack | None:
        """Which task are the user's images from? The AUC of the counts, which are sent to tell just that."""
        held = [self.victims.among(classes) for classes in self.release.tasks.values()]
        present, trials = [task for task, images in enumerate(held) if len(images)], []
        for trial, task in zip(range(self.trials), cycle(present)):
            pile = held[task].sample(FAN_IMAGES, rng(self.seed, "tasks", trial))
            counts = self._upload(pile, "tasks", trial).values["counts"][:-1]
            trials.append(auc(counts[[task]], np.delete(counts, task)))
        return _with_error(trials) if trials else None


def audit_uploads(
    release: ServerRelease, privacy: Privacy, features: Sequence[Parts], pixels: Sequence[Parts], trials: int, seed: int
) -> tuple[dict[str, Audited], Image.Image]:
    """Attack the thesis's exact upload and the protected one, with these users' images. Also give what was read back.

    The protected upload is the counts where the release asks for them, and otherwise the importance of each unit.
    """

    def picked(users: Sequence[Parts], part: str, most: int) -> Examples:
        images = union(user[part] for user in users).among(release.device.classes)
        return images.sample(most, rng(seed, "audit", part))

    victims, victim_pixels = (picked(users, "pile", _VICTIMS) for users in (features, pixels))
    known, known_pixels = (picked(users, "score", _KNOWN_PER_TRIAL * trials) for users in (features, pixels))
    by_importance = replace(release.device, asks="importance", router=None, ensemble=release.ensemble)
    protected = release.device if release.device.asks == "counts" else by_importance
    results, strips = {}, [thumbnails(victim_pixels.inputs[:PICTURES])]
    for name, target, guarantee in (
        ("unprotected", by_importance, Privacy(epsilon=None)),
        ("protected", protected, privacy if privacy.epsilon is not None else Privacy()),
    ):
        audit = Audit(target, guarantee, victims, known, trials, seed)
        attacks: dict[str, Attack | None] = dict.fromkeys(("reconstruction", "membership", "favourites"))
        if min(len(victims), len(known)) >= _LEAST_IMAGES:
            attacks["reconstruction"], pictures = audit.reconstruction(victim_pixels.inputs, known_pixels.inputs)
            attacks |= {"membership": audit.membership(), "favourites": audit.favourites()}
            strips.append(pictures)
        if target.asks == "counts":
            attacks["tasks"] = audit.tasks()
        results[name] = Audited(epsilon=guarantee.epsilon, attacks=attacks)
    return results, _contact_sheet(strips)


def _contact_sheet(strips: Sequence[Tensor]) -> Image.Image:
    grid = torch.stack([strip[: len(strips[-1])] for strip in strips])
    low, high = grid.amin((2, 3), keepdim=True), grid.amax((2, 3), keepdim=True)
    grid = nn.functional.pad((grid - low) / (high - low + 1e-12), (1, 1, 1, 1), value=1)
    return Image.fromarray((255 * grid.transpose(1, 2).flatten(2).flatten(0, 1)).byte().numpy())


def _standard(pictures: Tensor) -> Tensor:
    flat = pictures.flatten(1)
    return nn.functional.normalize(flat - flat.mean(1, keepdim=True))
