"""Settings that say how to read dialogues and articles whose layout is not recognised."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

from empcurate.settings import Data, LimitOptions, Tag, option, settings

DialogueFormat = Literal["empathetic_dialogues", "esconv", "sharegpt", "messages", "table", "pairs"]
Dialogues = Annotated[Data, option("Dialogues: a file, a folder, hf://… or sample:dialogues.")]
DEFAULT_MAX_HISTORY = 4000
MaxHistory = Annotated[int, option("Older turns are dropped past this many characters.", "N", ge=1)]


@settings
class DialogueOptions:
    """How to read dialogues. Whatever is left unset is recognised from the content."""

    _: KW_ONLY
    format: Annotated[
        DialogueFormat | None, option("The dialogues' layout, if it is not recognised."), Tag.PUBLIC
    ] = None
    id_column: Annotated[
        str | None, option("The column that says which dialogue a row belongs to.", "NAME")
    ] = None
    role_column: Annotated[str | None, option("The column that says who speaks.", "NAME")] = None
    text_column: Annotated[str | None, option("The column that holds what is said.", "NAME")] = None
    seeker_role: Annotated[
        str | None,
        option("The role of the person who seeks support; the others are supporters.", "ROLE"),
    ] = None


@settings
class ArticleOptions:
    """How to read articles, and which of them to keep."""

    _: KW_ONLY
    title_column: Annotated[str | None, option("The column of article titles.", "NAME")] = None
    article_column: Annotated[str | None, option("The column of article texts.", "NAME")] = None
    category: Annotated[
        tuple[str, ...],
        option("Keep only articles in this category. Repeatable.", "NAME"),
        Tag.PUBLIC,
    ] = ()
    title_word: Annotated[
        tuple[str, ...],
        option("Keep only articles with this in the title. Repeatable.", "WORD"),
        Tag.PUBLIC,
    ] = ()


@settings
class ExampleOptions(LimitOptions, DialogueOptions):
    """Which examples a model is shown, and how much of each."""

    _: KW_ONLY
    limit: Annotated[int | None, option("Use only the first N examples.", "N", ge=0), Tag.CARD] = (
        None
    )
    max_history: MaxHistory = DEFAULT_MAX_HISTORY
