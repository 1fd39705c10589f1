"""The knowledge base: BM25 over 100-word chunks of articles, and noise drawn from the rest."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import Stemmer

from empcurate.errors import InputError
from empcurate.sources.articles import read_articles
from empcurate.sources.records import Article, Broken, Source
from empcurate.sources.settings import ArticleOptions
from empcurate.store.home import built_once
from empcurate.store.ids import digest, draw

log = logging.getLogger(__name__)

CHUNK_WORDS = 100
K1, B = 0.9, 0.4
TOP_ARTICLES = 10  # noise never comes from these; in a tiny base, from the better half
_TOP_CHUNKS = 200
_INDEX_VERSION = 1
_WORD = re.compile(r"\w\w+")
_CHUNKS = pa.schema([("article", pa.int32()), ("title", pa.string()), ("text", pa.large_string())])


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    chunk: str

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.chunk}"


@dataclass(frozen=True, slots=True)
class Hits:
    """A query's best chunk, and the best one outside its top articles. Either may be missing."""

    best: Document | None
    near_miss: Document | None
    top_articles: frozenset[int]


class Knowledge:
    def __init__(self, location: str, options: ArticleOptions) -> None:
        import bm25s

        self.source = read_articles(location, options)
        self._stemmer = Stemmer.Stemmer("english")
        self._stopwords = {*bm25s.stopwords.STOPWORDS_EN_PLUS}
        choice = options.title_column, options.article_column, options.category, options.title_word
        key = digest(_INDEX_VERSION, self.source.sha256, self.source.format, choice)
        folder = built_once("indexes", key, self._build)
        self._index = bm25s.BM25.load(str(folder), show_progress=False)
        chunks = pa.ipc.open_file(pa.memory_map(str(folder / "chunks.arrow"))).read_all()
        self._titles, self._texts = chunks["title"], chunks["text"]
        self._article_of = chunks["article"].to_numpy()
        self.articles = int(self._article_of.max()) + 1
        self.broken = [Broken(*line.split("\t", 2)) for line in _lines(folder / "broken.tsv")]

    def search(self, query: str) -> Hits:
        known = [term for term in self._terms(query) if term in self._index.vocab_dict]
        if not known:
            return Hits(None, None, frozenset())
        scores = self._index.get_scores(known)
        found = np.flatnonzero(scores > 0)
        if len(found) > _TOP_CHUNKS:
            floor = np.partition(scores[found], -_TOP_CHUNKS)[-_TOP_CHUNKS]
            found = found[scores[found] >= floor]
        ranked = found[np.argsort(-scores[found], kind="stable")].tolist()
        top: set[int] = set()
        near_miss = None
        for chunk in ranked:
            if (article := int(self._article_of[chunk])) not in top:
                if len(top) == min(TOP_ARTICLES, self.articles // 2):
                    near_miss = self._document(chunk)
                    break
                top.add(article)
        return Hits(self._document(ranked[0]), near_miss, frozenset(top))

    def noise(self, hits: Hits, seed: int, example_id: str) -> Document:
        """A random chunk from outside the query's top articles."""
        count = len(self._article_of)
        chunk = int(draw(seed, "noise document", example_id) * count)
        while self._article_of[chunk] in hits.top_articles:
            chunk = (chunk + 1) % count
        return self._document(chunk)

    def _document(self, chunk: int) -> Document:
        return Document(self._titles[chunk].as_py(), self._texts[chunk].as_py())

    def _terms(self, text: str) -> list[str]:
        words = [word for word in _WORD.findall(text.lower()) if word not in self._stopwords]
        terms: list[str] = self._stemmer.stemWords(words)
        return terms

    def _build(self, folder: Path) -> None:
        import bm25s

        log.info("Indexing the articles, once.")
        broken: list[Broken] = []
        rows = sorted(set(_chunks(self.source, broken)))  # so that the file's order plays no part
        numbers = {title: n for n, title in enumerate(dict.fromkeys(row[0] for row in rows))}
        if len(numbers) < 2:
            raise InputError(
                f"The knowledge base has {len(numbers)} usable article(s), and noise must come "
                "from another article than the retrieved one; give at least two."
            )
        vocabulary: dict[str, int] = {}
        corpus = [
            [
                vocabulary.setdefault(term, len(vocabulary))
                for term in self._terms(f"{title} {text}")
            ]
            for title, _, text in rows
        ]
        index = bm25s.BM25(method="lucene", k1=K1, b=B)
        index.index((corpus, vocabulary), show_progress=False)
        index.save(str(folder), show_progress=False)
        titles, _, texts = zip(*rows, strict=True)
        table = pa.table([[numbers[title] for title in titles], titles, texts], schema=_CHUNKS)
        with pa.ipc.new_file(str(folder / "chunks.arrow"), _CHUNKS) as file:
            file.write_table(table)
        lines = (f"{b.id}\t{b.reason}\t{' '.join(b.detail.split())}\n" for b in broken)
        (folder / "broken.tsv").write_text("".join(lines), encoding="utf-8")


def _chunks(source: Source[Article], broken: list[Broken]) -> Iterator[tuple[str, int, str]]:
    for article in source:
        if isinstance(article, Broken):
            broken.append(article)
            continue
        words = article.text.split()
        starts = list(range(0, len(words), CHUNK_WORDS))
        if len(starts) > 1 and len(words) - starts[-1] < CHUNK_WORDS // 2:
            starts[-1] = len(words) - CHUNK_WORDS  # a scrap would win on BM25 and say nothing
        for start in starts:
            yield (
                " ".join(article.title.split()),
                start,
                " ".join(words[start : start + CHUNK_WORDS]),
            )


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()
