"""The rival that pgvector users reach for: a sentence model on rows written out as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from benchmarks.quality.source import Array, Model, Source
from benchmarks.quality.tokens import averaged_over_rows
from sqldi.errors import SqldiError

# sentence-transformers/all-MiniLM-L6-v2 at full precision, in a format that needs no torch.
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Where sentence-transformers cuts this model's input.
_LONGEST_INPUT = 256


def minilm(source: Source, _seed: int) -> Model:
    codes, distinct = pd.factorize(pd.Series(rows_as_text(source.frame)))
    return averaged_over_rows(source, embed(distinct.tolist())[codes])


def rows_as_text(frame: pd.DataFrame) -> list[str]:
    return [
        ", ".join(f"{column}: {_written(cell)}" for column, cell in row.items() if pd.notna(cell))
        for row in frame.to_dict("records")
    ]


def embed(texts: Sequence[str]) -> Array:
    """Mean pooling, then unit length, as sentence-transformers does for this model."""
    try:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer
    except ImportError as error:
        raise SqldiError(
            f"The contender minilm needs {error.name}.", "Run: pip install -e '.[bench-quality]'"
        ) from error

    tokenizer = Tokenizer.from_file(hf_hub_download(_REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_LONGEST_INPUT)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hf_hub_download(_REPOSITORY, "onnx/model.onnx")
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])

    def pooled(text: str) -> Array:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (states,) = session.run(["last_hidden_state"], inputs)
        return np.asarray(states[0].mean(axis=0))

    return np.asarray(normalize(np.stack([pooled(text) for text in texts])))


def _written(cell: object) -> str:
    # pandas turns whole numbers into floats where a column has gaps.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
