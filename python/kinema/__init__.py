"""Kinema learns from recorded motion.

Movement primitives generate it; path developments recognise and compare it. Arrays are
(time, dimension) or (batch, time, dimension), and times are seconds from the motion's start.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from kinema import _kinema
from kinema.chunk_player import ChunkPlayer as ChunkPlayer
from kinema.classifier import Classification as Classification
from kinema.classifier import Classifier as Classifier
from kinema.classifier import TrainingProgress as TrainingProgress
from kinema.classifier import TrainingSummary as TrainingSummary
from kinema.classifier import train_classifier as train_classifier
from kinema.combine import blend as blend
from kinema.combine import chain as chain
from kinema.comparison import Comparison as Comparison
from kinema.comparison import two_sample_test as two_sample_test
from kinema.controller import Controller as Controller
from kinema.controller import Gains as Gains
from kinema.controller import LinearSystem as LinearSystem
from kinema.development import DevelopmentStream as DevelopmentStream
from kinema.development import develop as develop
from kinema.development import develop_backward as develop_backward
from kinema.development import project_generators as project_generators
from kinema.development import random_generators as random_generators
from kinema.dmp import DMP as DMP
from kinema.errors import Error as Error
from kinema.errors import FileError as FileError
from kinema.errors import InvalidInput as InvalidInput
from kinema.errors import Overflow as Overflow
from kinema.fit_summary import FitSummary as FitSummary
from kinema.fit_summary import Glitch as Glitch
from kinema.fit_summary import HeldOut as HeldOut
from kinema.fit_summary import PriorSettings as PriorSettings
from kinema.grouping import group as group
from kinema.io import ColumnReport as ColumnReport
from kinema.io import Gap as Gap
from kinema.io import Recording as Recording
from kinema.io import inspect as inspect
from kinema.io import load as load
from kinema.io import read as read
from kinema.io import read_demonstrations as read_demonstrations
from kinema.io import read_labelled as read_labelled
from kinema.io import read_labelled_trajectories as read_labelled_trajectories
from kinema.joint_trajectory import make_joint_trajectory as make_joint_trajectory
from kinema.limits import JointLimits as JointLimits
from kinema.limits import Limits as Limits
from kinema.limits import LimitViolation as LimitViolation
from kinema.limits import read_limits as read_limits
from kinema.model import Event as Event
from kinema.model import Model as Model
from kinema.motion_plan import MotionPlan as MotionPlan
from kinema.motion_plan import plan_motion as plan_motion
from kinema.obstacles import Obstacle as Obstacle
from kinema.player import DMPPlayer as DMPPlayer
from kinema.player import MotionState as MotionState
from kinema.player import Player as Player
from kinema.player import Refused as Refused
from kinema.preparation import PreprocessingSteps as PreprocessingSteps
from kinema.preparation import align as align
from kinema.preparation import trim as trim
from kinema.prodmp_basis import ProDMPBasis as ProDMPBasis
from kinema.promp import Constraint as Constraint
from kinema.promp import ProMP as ProMP
from kinema.promp import ViaPoint as ViaPoint
from kinema.promp_mixture import ProMPMixture as ProMPMixture
from kinema.regression import Encoder as Encoder
from kinema.regression import Regressor as Regressor
from kinema.reports import report as report
from kinema.runtime import instruction_set as instruction_set
from kinema.runtime import num_threads as num_threads
from kinema.runtime import set_instruction_set as set_instruction_set
from kinema.runtime import set_num_threads as set_num_threads
from kinema.runtime import supported_instruction_sets as supported_instruction_sets
from kinema.scan import scan_exponentials as scan_exponentials
from kinema.segmentation import LabelledInterval as LabelledInterval
from kinema.segmentation import Segmentation as Segmentation
from kinema.segmentation import Segmenter as Segmenter
from kinema.segmentation import segment as segment
from kinema.signatures import augment as augment
from kinema.signatures import chen_product as chen_product
from kinema.signatures import exponentiate_log_signature as exponentiate_log_signature
from kinema.signatures import (
    exponentiate_log_signature_backward as exponentiate_log_signature_backward,
)
from kinema.signatures import log_signature as log_signature
from kinema.signatures import log_signature_backward as log_signature_backward
from kinema.signatures import log_signature_size as log_signature_size
from kinema.signatures import lyndon_words as lyndon_words
from kinema.signatures import signature as signature
from kinema.signatures import signature_backward as signature_backward
from kinema.signatures import signature_size as signature_size
from kinema.signatures import signature_words as signature_words
from kinema.skills import Completion as Completion
from kinema.skills import Recognition as Recognition
from kinema.skills import SkillLibrary as SkillLibrary
from kinema.skills import SkillTracker as SkillTracker
from kinema.task_space import TaskViaPoint as TaskViaPoint
from kinema.task_space import condition_in_task_space as condition_in_task_space
from kinema.timing import Cycles as Cycles
from kinema.timing import Phase as Phase
from kinema.timing import find_cycles as find_cycles
from kinema.trajectory import Trajectory as Trajectory
from kinema.windows import develop_dyadic as develop_dyadic
from kinema.windows import develop_dyadic_backward as develop_dyadic_backward
from kinema.windows import develop_sliding as develop_sliding
from kinema.windows import develop_sliding_backward as develop_sliding_backward
from kinema.windows import log_signature_dyadic as log_signature_dyadic
from kinema.windows import log_signature_dyadic_backward as log_signature_dyadic_backward
from kinema.windows import log_signature_sliding as log_signature_sliding
from kinema.windows import log_signature_sliding_backward as log_signature_sliding_backward
from kinema.windows import signature_dyadic as signature_dyadic
from kinema.windows import signature_dyadic_backward as signature_dyadic_backward
from kinema.windows import signature_sliding as signature_sliding
from kinema.windows import signature_sliding_backward as signature_sliding_backward

__version__: str = _kinema.version

if not TYPE_CHECKING:  # Type checkers take the exports from the `as` clauses.
    __all__ = sorted(
        name
        for name, value in globals().items()
        if getattr(value, "__module__", "").startswith("kinema.")
    )


def __getattr__(name: str) -> ModuleType:
    # Modules that need an extra are imported on first use.
    if name in ("plot", "sklearn", "torch"):
        return import_module(f"kinema.{name}")
    raise AttributeError(f"module 'kinema' has no attribute {name!r}")
