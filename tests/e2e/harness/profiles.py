"""stacktop's outputs, in a form that is easy to assert on. Shares are in percent."""

import collections
import re


def is_named(frame, name):
    """Whether a frame is this function, with or without its parameters and _[k] suffix."""
    frame = re.sub(r"_\[[kij]\]$", "", frame)
    return frame == name or frame.startswith(name + "(")


class Folded:
    """Folded text: `stacks` maps each tuple of frames, root first, to its weight."""

    def __init__(self, text):
        self.stacks = collections.Counter()
        for line in text.splitlines():
            frames, weight = line.rsplit(" ", 1)
            self.stacks[tuple(frames.split(";"))] += int(weight)
        self.total = sum(self.stacks.values())

    def weight(self, *names):
        """The weight of the stacks that hold all these functions, in this order."""
        def holds(stack):
            frames = iter(stack)
            return all(any(is_named(frame, name) for frame in frames) for name in names)
        return sum(weight for stack, weight in self.stacks.items() if holds(stack))

    def share(self, *names):
        return 100 * self.weight(*names) / self.total

    def __str__(self):
        heaviest = self.stacks.most_common(20)
        return "\n".join(f"{';'.join(stack)[-400:]} {weight}" for stack, weight in heaviest)


class Event(dict):
    """One event of a JSON report."""

    def weight(self, name, column="total"):
        return sum(row[column] for row in self["functions"] if is_named(row["name"], name))

    def self_weights(self):
        """The self weight of each name that has any, summed over modules."""
        weights = collections.Counter()
        for row in self["functions"]:
            weights[row["name"]] += row["self"]
        return +weights

    def share(self, name, column="total"):
        return 100 * self.weight(name, column) / self["weight"]
