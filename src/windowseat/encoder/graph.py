"""BERT and XLM-RoBERTa as an int8 graph for ONNX Runtime. It reads one text, without padding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]

FUSED = "com.microsoft"
LARGEST_WEIGHT = 63  # on x86 without VNNI, a sum of two products with larger weights overflows its 16 bits


class Bert:
    """Writes the graph for a model's config.json and weights."""

    def __init__(self, config: dict[str, Any], weight: Callable[[str], Array]) -> None:
        self._config, self._weight = config, weight
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def build(self, first_token: bool) -> ModelProto:
        """Gives the vector of the first token, or else the mean of all."""
        positions = self._positions()
        states = self._embeddings("input_ids", positions)
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(f"encoder.layer.{layer}", states)
        if first_token:
            vector = self._node("Gather", states, np.array(0, np.int64), axis=1)
        else:
            vector = self._node("ReduceMean", states, axes=[1], keepdims=0)
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
            [helper.make_tensor_value_info(vector, TensorProto.FLOAT, [1, self._config["hidden_size"]])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        helper.set_model_props(model, {"positions": str(len(positions))})
        return model

    def _positions(self) -> Array:
        """RoBERTa counts from after its padding id. Every token is of type 0, so that vector is added in here."""
        first = self._config.get("pad_token_id", 1) + 1 if self._config["model_type"] == "xlm-roberta" else 0
        table = self._weight("embeddings.position_embeddings.weight")[first:]
        return np.asarray(table + self._weight("embeddings.token_type_embeddings.weight")[0])

    def _embeddings(self, ids: str, positions: Array) -> str:
        table, scales = _quantize(self._weight("embeddings.word_embeddings.weight"), 127)
        rows = self._node("Cast", self._node("Gather", table, ids), to=TensorProto.FLOAT)
        words = self._node("Mul", rows, self._node("Gather", scales[:, None], ids))
        length = self._node("Shape", ids, start=1)
        places = self._node("Slice", positions[None], np.array([0], np.int64), length, np.array([1], np.int64))
        return self._add_and_normalize("embeddings", words, places)

    def _layer(self, name: str, states: str) -> str:
        heads = self._config["num_attention_heads"]
        parts = [self._linear(f"{name}.attention.self.{part}", states) for part in ("query", "key", "value")]
        attended = self._node("MultiHeadAttention", *parts, domain=FUSED, num_heads=heads)
        attended = self._linear(f"{name}.attention.output.dense", attended)
        states = self._add_and_normalize(f"{name}.attention.output", attended, states)
        wide = self._node("Gelu", self._linear(f"{name}.intermediate.dense", states), domain=FUSED)
        return self._add_and_normalize(f"{name}.output", self._linear(f"{name}.output.dense", wide), states)

    def _linear(self, name: str, states: str) -> str:
        weights, scales = _quantize(self._weight(f"{name}.weight"), LARGEST_WEIGHT)
        bias = self._weight(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", states, weights.T, scales, "", bias, domain=FUSED)

    def _add_and_normalize(self, name: str, states: str, skipped: str) -> str:
        """Two operators, as the fused SkipLayerNormalization makes the whole model a fifth slower."""
        scale, shift = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        epsilon = self._config.get("layer_norm_eps", 1e-12)
        return self._node("LayerNormalization", self._node("Add", states, skipped), scale, shift, epsilon=epsilon)

    def _node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def _quantize(matrix: Array, largest: int) -> tuple[Array, Array]:
    """Whole numbers, and a scale for each row."""
    scales = np.maximum(np.maximum(matrix.max(axis=1), -matrix.min(axis=1)), 1e-12) / largest
    matrix /= scales[:, None]  # in place, as a vocabulary takes hundreds of MB
    return matrix.round(out=matrix).astype(np.int8), scales
