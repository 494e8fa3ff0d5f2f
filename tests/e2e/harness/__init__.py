"""What the end-to-end tests share: `from harness import Case, build_program, ...`."""

from .case import SMALL_SAMPLES, Case, wait_for
from .machine import (BUILD, CORPUS, IS_ROOT, SOURCE, STACKTOP, cpu_time, need_corpus, need_root,
                      need_sampling, need_tool, run_alone)
from .profiles import Event, Folded
from .programs import build_program
from .screen import Screen

__all__ = ["BUILD", "CORPUS", "IS_ROOT", "SMALL_SAMPLES", "SOURCE", "STACKTOP", "Case", "Event",
           "Folded", "Screen", "build_program", "cpu_time", "need_corpus", "need_root",
           "need_sampling", "need_tool", "run_alone", "wait_for"]
