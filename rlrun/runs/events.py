"""TensorBoard event files, as bytes.

TensorBoard's own writers flush from a thread when they please. Here the caller writes the bytes, and so
knows exactly which of them a checkpoint covers.
"""

import io
import time
from typing import Any

from rlrun.core.records import Metrics


def events_header() -> bytes:
    return _framed(file_version="brain.Event:2")


def scalars_event(step: int, scalars: Metrics) -> bytes:
    return _framed(
        step=step, summary={"value": [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]}
    )


def text_event(step: int, tag: str, markdown: str) -> bytes:
    tensor = {"dtype": "DT_STRING", "string_val": [markdown.encode()]}
    value = {"tag": tag, "tensor": tensor, "metadata": {"plugin_data": {"plugin_name": "text"}}}
    return _framed(step=step, summary={"value": [value]})


def hyperparameters_event(settings: dict[str, Any]) -> bytes:
    from tensorboard.plugins.hparams import metadata, plugin_data_pb2

    def typed(value: Any) -> dict[str, Any]:
        if isinstance(value, bool):
            return {"bool_value": value}
        return {"number_value": value} if isinstance(value, int | float) else {"string_value": str(value)}

    start = {"hparams": {key: typed(value) for key, value in settings.items()}}
    content = plugin_data_pb2.HParamsPluginData(
        session_start_info=start, version=metadata.PLUGIN_DATA_VERSION
    )
    plugin = {"plugin_name": metadata.PLUGIN_NAME, "content": content.SerializeToString()}
    return _framed(
        summary={"value": [{"tag": metadata.SESSION_START_INFO_TAG, "metadata": {"plugin_data": plugin}}]}
    )


def _framed(**content: object) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    buffer = io.BytesIO()
    RecordWriter(buffer).write(Event(wall_time=time.time(), **content).SerializeToString())
    return buffer.getvalue()
