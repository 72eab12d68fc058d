"""What `import paddle` finds under `scull exec`, which puts this folder at the head of PYTHONPATH."""

from scull._paddle.modules import turn_into_stand_in as _turn_into_stand_in

_turn_into_stand_in(__name__)
