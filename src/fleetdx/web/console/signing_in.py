"""Signing in with a token or, where there are none, choosing a name."""

import asyncio
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Request, Response

from fleetdx.ledger.tokens import SESSION_SECONDS, digest_of
from fleetdx.web.access import NAME_COOKIE, SESSION_COOKIE, allows
from fleetdx.web.pages import Field, page, see, segment
from fleetdx.web.site import Here, Site

router = APIRouter()

_YEAR_SECONDS = 365 * 86_400
_SECRET_COOKIE = "fleetdx_token"  # where earlier versions left the token's own secret


@router.get("/sign-in")
async def show_sign_in(request: Request, site: Here, then: str = "/") -> Response:
    needs_token, signed_in = bool(await site.keyring.holders()), SESSION_COOKIE in request.cookies
    return page(request, "sign_in.html", needs_token=needs_token, then=then, signed_in=signed_in)


@router.post("/sign-in")
async def sign_in(
    request: Request, site: Here, then: str = "/", token: Field = "", name: Field = ""
) -> Response:
    """The field `kept` holds a form that was sent to `then` after the last sign-in had ended."""
    then, kept = then if _is_a_page_here(then) else "/", (await request.form()).get("kept")
    if not (holders := await site.keyring.holders()):
        reply = see(then)
        reply.set_cookie(NAME_COOKIE, segment(name.strip()[:100]), _YEAR_SECONDS, httponly=True)
        return reply
    holder = holders.get(digest := digest_of(token.strip()))
    if not (holder and holder.in_force and allows(holder, "read")):
        return page(request, "sign_in.html", 403, needs_token=True, then=then, kept=kept, refused=True)
    if isinstance(kept, str):
        fields = parse_qsl(kept, keep_blank_values=True)
        reply = page(request, "kept_form.html", then=then, target=unquote(then), fields=fields)
    else:
        reply = see(then)
    await _end_session(request, site, reply)
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    session = await asyncio.to_thread(site.sessions.begin, digest)
    reply.set_cookie(SESSION_COOKIE, session, SESSION_SECONDS, httponly=True, secure=secure)
    return reply


@router.post("/sign-out")
async def sign_out(request: Request, site: Here) -> Response:
    await _end_session(request, site, reply := see("/sign-in"))
    reply.delete_cookie(SESSION_COOKIE)
    return reply


async def _end_session(request: Request, site: Site, reply: Response) -> None:
    if session := request.cookies.get(SESSION_COOKIE):
        await asyncio.to_thread(site.sessions.end, session)
    if _SECRET_COOKIE in request.cookies:
        reply.delete_cookie(_SECRET_COOKIE)


def _is_a_page_here(url: str) -> bool:
    return url.startswith("/") and not url.startswith(("//", "/\\")) and url.isprintable()
