"""What `import tensorrt` finds under the simulation: the double, posing as JetPack 6.2's."""

import sys

from tests.gpu_sim.tensorrt_double import pose_as

sys.modules[__name__] = pose_as("10.3.0")
