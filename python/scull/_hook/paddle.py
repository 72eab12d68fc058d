"""What `import paddle` finds under `scull exec`, which puts this folder at the head of PYTHONPATH."""

from scull._paddle import modules

modules.replace_hook()
