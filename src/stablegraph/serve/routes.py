"""The routes, and the checks on what they are sent. docs/serving.md describes them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError
from pydantic_core import PydanticCustomError, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from stablegraph import __version__
from stablegraph.data.errors import InputError, listing
from stablegraph.data.vocabulary import object_text
from stablegraph.serve.shop import MOST_K, WatchedShop

MOST_BODY_BYTES = 1_000_000


def _id_text(value: object) -> str:
    if type(value) not in (str, int, float):
        raise PydanticCustomError("id", "An id should be text or a number")
    return object_text(value)


Id = Annotated[str, PlainValidator(_id_text, json_schema_input_type=str | float)]
# Checking stops at the first bad id, so that a long list of them is refused quickly.
Ids = Annotated[list[Id], Field(fail_fast=True)]


class Cart(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    items: Ids | None = Field(None, description="The cart, as ids or labels.")
    k: int = Field(10, ge=1, le=MOST_K, description="How many to recommend.")
    customer: Id | None = Field(None, description="Whose cart it is. With no items, they get their next order.")
    exclude: Ids | None = Field(None, description="Items that are never recommended.")


class Ranking(BaseModel):
    items: list[dict[str, Any]] = Field(description="Best first, with the columns of `stablegraph recommend`.")
    unknown: list[str] = Field(description="The cart's items that the model lacks, which were ignored.")


class Page(BaseModel):
    items: list[dict[str, Any]] = Field(description="Best first, with the columns of `export --per-item K --fill`.")


class Health(BaseModel):
    status: Literal["ok", "stale"] = Field(description="It is stale while a newer file can't be loaded.")
    problems: list[str]
    loaded_at: str
    items: int
    available: int
    pages: int
    baskets: int
    customers: int
    environments: int


class Refusal(BaseModel):
    error: str


def _json(content: Mapping[str, Any], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """The classes above only describe the answers. Checking each answer against them would slow it down."""
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def _cause(errors: Sequence[Any]) -> str:
    first = errors[0]
    place = ".".join(map(str, first["loc"])).removeprefix("query.") or "The body"
    if first["type"] == "extra_forbidden":
        return f"There is no field '{place}'. The fields are {listing(Cart.model_fields)}."
    return f"{place}: {first['msg']}."


async def _read_cart(request: Request) -> Cart:
    """The body is JSON whatever its content type, and no more of it is read than the limit."""
    too_large = f"The body is past the limit of {MOST_BODY_BYTES:,} bytes."
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise HTTPException(413, too_large)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BODY_BYTES:
                raise HTTPException(413, too_large)
        return Cart.model_validate_json(body)
    except ClientDisconnect as fault:
        raise HTTPException(400, "The body was cut short.") from fault
    except ValidationError as fault:
        raise HTTPException(400, _cause(fault.errors())) from fault


def create_app(watched: WatchedShop) -> FastAPI:
    """The routes run on the event loop, as each takes less time than handing it to a thread would."""
    app = FastAPI(
        title="stablegraph",
        version=__version__,
        # These two pages would load their scripts from the network.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "A bad request, with its cause."}},
    )
    cart_body = {"required": True, "content": {"application/json": {"schema": Cart.model_json_schema()}}}

    @app.post("/recommend", response_model=Ranking, openapi_extra={"requestBody": cart_body})
    async def recommend(request: Request) -> Response:
        """The best additions to a cart."""
        cart = await _read_cart(request)
        ranking, unknown = watched.shop.recommend(cart.items or (), cart.k, cart.customer, cart.exclude or ())
        return _json({"items": list(ranking), "unknown": unknown})

    @app.get("/pages", response_model=Page)
    async def pages(item: str, k: Annotated[int, Query(ge=1, le=MOST_K)] = 5) -> Response:
        """The partners to show on an item's page."""
        page = watched.shop.page(item, k)
        if page is None:
            raise HTTPException(404, f"There is no item '{item}'.")
        return _json({"items": list(page)})

    @app.get("/health", response_model=Health)
    async def health() -> Response:
        """The model's counts, when it was loaded, and why any newer file was not."""
        return _json(watched.health())

    @app.exception_handler(HTTPException)
    async def refused(request: Request, fault: HTTPException) -> Response:
        return _json({"error": fault.detail}, fault.status_code, fault.headers)

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, fault: RequestValidationError) -> Response:
        return _json({"error": _cause(fault.errors())}, 400)

    @app.exception_handler(InputError)
    async def bad_input(request: Request, fault: InputError) -> Response:
        return _json({"error": str(fault)}, 400)

    return app
