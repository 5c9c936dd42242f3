"""The baseline: gensim's skip-gram with its defaults, on rows as sentences, keys included."""

import time
from contextlib import closing
from itertools import pairwise

from gensim.models import Word2Vec

from benchmarks.report import progress
from benchmarks.server import Database
from sqldi.engines.plan import make_plan
from sqldi.model.vocabulary import TableCounts, Vocabulary
from sqldi.options import TrainOptions
from sqldi.pg.relation import find_relation
from sqldi.source.snapshot import open_source

DEFAULT_EPOCHS = 5


def cpu_seconds(database: Database, table: str, key: str, rows: int | None) -> float:
    """Time gensim's `train`. Given `rows`, time one epoch on that many rows and extrapolate."""
    sentences = _sentences(database, table, key)
    progress("Running plain gensim skip-gram")
    model = Word2Vec(sg=1, window=max(map(len, sentences)), min_count=1, workers=1)
    model.build_vocab(sentences)
    timed, epochs = (sentences, DEFAULT_EPOCHS) if rows is None else (sentences[:rows], 1)
    began = time.process_time()
    model.train(timed, total_examples=len(timed), epochs=epochs)
    return (time.process_time() - began) * len(sentences) / len(timed) * DEFAULT_EPOCHS / epochs


def _sentences(database: Database, table: str, key: str) -> list[list[str]]:
    options = TrainOptions(key=key)
    with database.connect() as connection:
        relation = find_relation(connection, table)
    with open_source(database.dsn, relation) as source:
        columns = make_plan(source, options).columns
        with closing(source.read(columns, options.budget())) as stream:
            batches = list(stream)
    counts = TableCounts(columns)
    for batch in batches:
        counts.add(batch)
    vocabulary = Vocabulary.of(counts)
    names = [str(number) for number in range(len(vocabulary))]
    sentences = []
    for batch in batches:
        assert batch.keys is not None
        encoded = vocabulary.encode(batch).tokens
        words = [names[number] for number in encoded.indices]
        for name, (start, end) in zip(batch.keys.tolist(), pairwise(encoded.indptr), strict=True):
            sentences.append([name, *words[start:end]])
    return sentences
