"""Signing in with a token or, where there are none, choosing a name."""

from fastapi import APIRouter, Request, Response

from fleetdx.ledger.tokens import digest_of
from fleetdx.web.access import NAME_COOKIE, TOKEN_COOKIE, allows
from fleetdx.web.pages import Field, page, see, segment
from fleetdx.web.site import Here

router = APIRouter()

_SHIFT_SECONDS = 12 * 3600
_YEAR_SECONDS = 365 * 86_400


@router.get("/sign-in")
async def show_sign_in(request: Request, site: Here, then: str = "/") -> Response:
    return _form(request, then, 200, needs_token=bool(await site.keyring.holders()))


@router.post("/sign-in")
async def sign_in(
    request: Request, site: Here, then: str = "/", token: Field = "", name: Field = ""
) -> Response:
    reply = see(then if _is_a_page_here(then) else "/")
    if not (holders := await site.keyring.holders()):
        reply.set_cookie(NAME_COOKIE, segment(name.strip()[:100]), _YEAR_SECONDS, httponly=True)
    elif (holder := holders.get(digest_of(token.strip()))) and allows(holder, "read"):
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        reply.set_cookie(TOKEN_COOKIE, segment(token.strip()), _SHIFT_SECONDS, httponly=True, secure=secure)
    else:
        return _form(request, then, 403, needs_token=True)
    return reply


@router.post("/sign-out")
async def sign_out() -> Response:
    reply = see("/sign-in")
    reply.delete_cookie(TOKEN_COOKIE)
    return reply


def _form(request: Request, then: str, status: int, *, needs_token: bool) -> Response:
    known = {"then": then, "refused": status != 200, "signed_in": TOKEN_COOKIE in request.cookies}
    return page(request, "sign_in.html", status, needs_token=needs_token, **known)


def _is_a_page_here(url: str) -> bool:
    return url.startswith("/") and not url.startswith(("//", "/\\")) and url.isprintable()
