"""The flags that say what a result is filed under."""

from typing import Annotated

import typer

RequestOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For the file: the request that this answers.")
]
ModelVersionOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For the file: which model it is.")
]
MethodOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="For the file: how it was made to forget.")
]
OperatorOption = Annotated[str | None, typer.Option(metavar="TEXT", help="For the file: who ran the test.")]
