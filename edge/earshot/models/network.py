"""One TFLite model with one input and one output."""

from threading import Lock

import numpy as np

from earshot.native_logging import suppress_native_logging


class Network:
    """Holds no state between calls. Calls from several threads run one at a time."""

    def __init__(self, flatbuffer: bytes) -> None:
        # Imported on first use, since training never needs it.
        from ai_edge_litert.interpreter import Interpreter

        with suppress_native_logging():  # LiteRT logs the creation of its delegate
            self._interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
            self._interpreter.allocate_tensors()
        (input_details,) = self._interpreter.get_input_details()
        self._input_index = input_details["index"]
        self._output_index = self._interpreter.get_output_details()[0]["index"]
        self.input_length = int(input_details["shape"][1])
        self._lock = Lock()

    def __call__(self, example: np.ndarray) -> np.ndarray:
        with self._lock:
            self._interpreter.set_tensor(self._input_index, example[None])
            self._interpreter.invoke()
            return self._interpreter.get_tensor(self._output_index)[0]
