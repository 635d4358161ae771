"""TensorBoard event files, as bytes.

TensorBoard's own writers flush from a thread when they please. Here the caller writes the bytes, and so
knows exactly which of them a checkpoint covers.
"""

import io
import time

from rlrun.core.records import Metrics


def events_header() -> bytes:
    return _framed(file_version="brain.Event:2")


def scalars_event(step: int, scalars: Metrics) -> bytes:
    return _framed(
        step=step, summary={"value": [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]}
    )


def _framed(**content: object) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    buffer = io.BytesIO()
    RecordWriter(buffer).write(Event(wall_time=time.time(), **content).SerializeToString())
    return buffer.getvalue()
