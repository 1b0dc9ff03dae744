"""A Viterbi search for the path of a reader who may skip words, go back, say other things and stop early.

The graph is a row of gaps with a word between each pair. A word is a chain of tokens with optional blanks between
them, or several chains if it can be said in several ways. A gap absorbs silence and stray speech, and leads into
any word. Entering the next word is free, and jumping to another has a cost. The path starts in the first gap and
may end in any.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from orfkit.cache.records import Floats, Ints

GAP, BLANK, FIRST_TOKEN = 0, 1, 2  # These are columns of the score matrix.
# Only this many words behind and ahead of the best state so far are searched, which keeps time and memory linear.
BEHIND, AHEAD = 60, 120
BLOCK = 200  # The search window moves once in this many steps.
# This bonus for each step in the first gap favours the later of two equally good beginnings, because the earlier
# one is more likely to be the teacher's.
LINGER = 0.005
NEVER = -1e30
IMPOSSIBLE = -20.0  # The score, for each of its states, of a word that has too few frames.


@dataclass(frozen=True)
class Jumps:
    """The costs of skipping ahead and of going back, in the units of the scores.

    A jump has a fixed cost (`skip` or `back`) plus a cost for each word that it crosses (`skip_each` or
    `back_each`).
    """

    skip: float = 5.0
    skip_each: float = 0.7
    back: float = 4.0
    back_each: float = 0.5


class Visit(NamedTuple):
    """One pass through a word, given by the indices of the word and of its spoken form."""

    word: int
    form: int
    first: int  # The first and last steps that the path spends in the word.
    last: int


def best_path(
    scores: Floats, words: Sequence[Sequence[Sequence[int]]], jumps: Jumps, optional: int = 0
) -> list[Visit]:
    """Return the words that the best path visits, in time order.

    `scores` has shape (steps, columns). `words` gives the token columns of each spoken form of each word. The first
    `optional` words may be skipped at no cost.
    """
    graph = _Graph(words, jumps)
    state = np.full(len(graph.column), NEVER, np.float32)
    state[graph.gaps[: optional + 1]] = 0
    history: list[tuple[_Window, Floats]] = []
    for start in range(0, len(scores), BLOCK):
        centre = int(np.searchsorted(graph.gaps, state.argmax()))
        window = _Window(graph, max(0, centre - BEHIND), min(len(words), centre + AHEAD))
        block = window.advance(state[window.states] - state.max(), scores[start : start + BLOCK])
        state.fill(NEVER)
        state[window.states] = block[-1]
        history.append((window, block))

    endings = np.concatenate([graph.gaps, graph.lasts])
    at, step, last, visits = int(endings[state[endings].argmax()]), len(scores), len(scores) - 1, []
    for window, block in reversed(history):
        for before in block[-2::-1]:
            step -= 1
            came = window.came_from(at, before)
            if graph.column[at] == GAP:
                last = step - 1
            elif graph.column[came] == GAP:
                chain = graph.chain_at[at]
                visits.append(Visit(int(graph.word[chain]), int(graph.form[chain]), step, last))
            at = came
    return visits[::-1]


class _Graph:
    """The states of the search in one flat array, with the score column that each state reads."""

    def __init__(self, words: Sequence[Sequence[Sequence[int]]], jumps: Jumps) -> None:
        column, gaps, chains = [GAP], [0], []
        for word, forms in enumerate(words):
            for form, tokens in enumerate(forms):
                chains.append((word, form, len(column), len(column) + 2 * len(tokens) - 2))
                column += [state for token in tokens for state in (token, BLANK)][:-1]
            gaps.append(len(column))
            column.append(GAP)
        self.jumps, self.column, self.gaps = jumps, np.array(column), np.array(gaps)
        self.word, self.form, self.firsts, self.lasts = np.array(chains).T
        self.chain_at = {first: chain for chain, first in enumerate(self.firsts.tolist())}
        # A token may follow the one before with no blank between, unless they are the same.
        hops = (self.column >= FIRST_TOKEN) & (self.column != np.roll(self.column, 2))
        hops[self.firsts] = False
        self.hop = np.where(hops, 0, NEVER).astype(np.float32)


class _Window:
    """The part of a graph from the gap before word `low` to the gap before word `high`."""

    def __init__(self, graph: _Graph, low: int, high: int) -> None:
        self.graph, self.low, self.offset = graph, low, int(graph.gaps[low])
        self.states = slice(self.offset, graph.gaps[high] + 1)
        chains = (graph.word >= low) & (graph.word < high)
        self.word = graph.word[chains] - low
        self.gaps = graph.gaps[low : high + 1] - self.offset
        self.firsts, self.lasts = graph.firsts[chains] - self.offset, graph.lasts[chains] - self.offset

    def advance(self, state: Floats, scores: Floats) -> Floats:
        """Return the best score of each state before and after each step, with shape (steps + 1, states)."""
        jumps, gaps, firsts, lasts, word = self.graph.jumps, self.gaps, self.firsts, self.lasts, self.word
        block = np.concatenate([state[None], scores[:, self.graph.column[self.states]]], dtype=np.float32)
        block[1:, 0] += LINGER * (self.low == 0)
        place, hop = np.arange(len(gaps), dtype=np.float32), self.graph.hop[self.states][2:]
        ahead, behind = jumps.skip_each * place, jumps.back_each * place
        skip, back = ahead + jumps.skip, behind - jumps.back
        first_forms, best = word.searchsorted(np.arange(len(gaps) - 1)), state.copy()
        for before, after in pairwise(block):
            waiting = before[gaps]
            entry = np.maximum(waiting, np.maximum.accumulate(waiting + ahead) - skip)
            np.maximum(entry, np.maximum.accumulate((waiting - behind)[::-1])[::-1] + back, out=entry)
            np.maximum(before[1:], before[:-1], out=best[1:])
            np.maximum(best[2:], before[:-2] + hop, out=best[2:])
            best[firsts] = np.maximum(before[firsts], entry[word])
            np.maximum(waiting[1:], np.maximum.reduceat(before[lasts], first_forms), out=waiting[1:])
            best[gaps] = waiting
            after += best
        return block

    def came_from(self, at: int, before: Floats) -> int:
        """Return the previous state on the best path into state `at`, given the scores one step earlier."""
        graph, here = self.graph, at - self.offset
        if at in graph.chain_at:
            distance = graph.word[graph.chain_at[at]] - self.low - np.arange(len(self.gaps))
            jumps = graph.jumps
            cost = np.where(
                distance > 0, jumps.skip + jumps.skip_each * distance, jumps.back - jumps.back_each * distance
            )
            entries = before[self.gaps] - cost * (distance != 0)
            return at if before[here] >= entries.max() else int(self.gaps[entries.argmax()]) + self.offset
        if graph.column[at] == GAP:
            sources = [here, *self.lasts[self.word == self.gaps.searchsorted(here) - 1]]
        else:
            sources = [here, here - 1, here - 2] if graph.hop[at] == 0 else [here, here - 1]
        return int(max(sources, key=before.__getitem__)) + self.offset


def forced_scores(scores: Floats, frames: Sequence[Ints], words: Sequence[Ints]) -> Floats:
    """Return the score of the best CTC path that spells each word in its frames, as (kinds of score, words)."""
    states = np.full((len(words), 2 * max(map(len, words)) + 1), BLANK)
    steps = np.full((max(map(len, frames)), len(words)), -1)
    for i, (word, span) in enumerate(zip(words, frames, strict=True)):
        states[i, 1 : 2 * len(word) : 2], steps[: len(span), i] = word, span
    # A doubled letter is one sound, so it needs no blank in between.
    hop = np.where(states[:, 2:] != BLANK, 0, -np.inf)
    best = np.full((len(scores), *states.shape), -np.inf)
    best[..., 0] = 0
    for step in steps:
        live = np.flatnonzero(step >= 0)
        before = best[:, live]
        after = before.copy()
        np.maximum(before[..., 1:], before[..., :-1], out=after[..., 1:])
        np.maximum(after[..., 2:], before[..., :-2] + hop[live], out=after[..., 2:])
        best[:, live] = after + scores[:, step[live, None], states[live]]
    rows, ends = np.arange(len(words)), np.array([2 * len(word) for word in words])
    return np.asarray(np.maximum(np.maximum(best[:, rows, ends], best[:, rows, ends - 1]), IMPOSSIBLE * ends))
