"""The goal that the user's keywords stand for."""

from thalweg.base.goal import Goal
from thalweg.running.settings import Settings


def goal_of(settings: Settings) -> Goal:
    return Goal(bool(settings.maximize))
