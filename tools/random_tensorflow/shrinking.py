"""Makes a failing program smaller while it still fails."""

import dataclasses
from collections.abc import Callable

from tools.random_graphs import Rejected
from .drawing import Draw, Recipe
from .program import Block, Program

REDRAWS = 12
FEW_ELEMENTS = 40


def shrink(program: Program, fails: Callable[[Program], bool],
           recipes: dict[str, Recipe]) -> Program:
    """A step that is cut out gives way to feeds of the values that it had."""
    def adopt(block: Block) -> bool:
        nonlocal program
        candidate = dataclasses.replace(program, block=block.without())
        if not fails(candidate):
            return False
        program = candidate
        return True

    while len(results := program.block.results) > 1:
        halves = results[:len(results) // 2], results[len(results) // 2:]
        if not any(adopt(Block(program.block.steps, half)) for half in halves):
            break
    # Most faults show in a single step.
    steps = list(program.block.all_steps())
    if len(steps) > 1:
        any(adopt(Block([step], step.results)) for step in steps)
    for step in reversed(list(program.block.all_steps())[:-1]):
        if any(step.results is other.results for other in program.block.all_steps()):
            adopt(program.block.without([step]))

    steps = list(program.block.all_steps())
    elements = sum(value.array.size for value in program.block.captures())
    if len(steps) == 1 and elements > FEW_ELEMENTS:
        name = steps[0].recipe
        return _redrawn(steps[0].label, {name: recipes[name]}, fails) or program
    return program


def _redrawn(label: str, recipes: dict[str, Recipe],
             fails: Callable[[Program], bool]) -> Program | None:
    """The same op on smaller operands."""
    tried = 0
    for seed in range(REDRAWS * 10):
        try:
            program = Draw(seed, recipes, largest_size=3).program(1)
        except Rejected:
            continue
        if program.block.steps[0].label.split()[0] == label.split()[0]:
            if fails(program):
                return program
            if (tried := tried + 1) == REDRAWS:
                break
    return None
