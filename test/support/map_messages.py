"""Build TF messages, and decode a published grid."""

import numpy as np
import pytest

pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs: build test/interfaces/tf2_msgs")

from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from acoustic_regions.ros.transport.stamps import ns_to_stamp


def make_tf_message(stamp_ns, parent, child, x, y=0.0):
    stamped = TransformStamped(child_frame_id=child)
    stamped.header.stamp, stamped.header.frame_id = ns_to_stamp(stamp_ns), parent
    stamped.transform.translation.x, stamped.transform.translation.y = float(x), float(y)
    return TFMessage(transforms=[stamped])


def list_mapped_cells(grid):
    """Return the centre's x and y, and the value, of each cell that is not -1."""
    info = grid.info
    values = np.array(grid.data).reshape(info.height, info.width)
    rows, columns = np.nonzero(values >= 0)
    x = info.origin.position.x + (columns + 0.5) * info.resolution
    y = info.origin.position.y + (rows + 0.5) * info.resolution
    return x, y, values[rows, columns]
