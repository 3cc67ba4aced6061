"""What the routes work with."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from fleetdx.domain.code_words import CodeWords
from fleetdx.domain.glossary import Glossary
from fleetdx.formats.glossary_file import read_glossary
from fleetdx.formats.side_files import read_code_descriptions
from fleetdx.ledger import faults
from fleetdx.ledger.listings.browse import Browse
from fleetdx.ledger.outbox import Backlog, Outbox
from fleetdx.ledger.tokens import Sessions, Tokens
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.periodic_rebuilds import PeriodicRebuilds
from fleetdx.runtime.service import Service
from fleetdx.web.access import Keyring, given_tokens
from fleetdx.web.guard import check_address
from fleetdx.web.intake import Intake, ResultPublisher, Store, published
from fleetdx.web.settings import ServeSettings

Publishing = Callable[[Service], AbstractContextManager[ResultPublisher]]


@dataclass
class WebhookWatch:
    """Every page shows the backlog, so it is read on the side, and no page waits for it."""

    outbox: Outbox
    backlog: Backlog | None = None

    def look(self) -> Iterator[None]:
        self.backlog = self.outbox.failing("webhook")
        yield


@dataclass(frozen=True)
class Site:
    service: Service
    intake: Intake
    releases: Releases
    rebuilds: PeriodicRebuilds
    keyring: Keyring
    code_descriptions: Mapping[str, str]
    webhook: WebhookWatch
    glossary: Glossary

    @property
    def sessions(self) -> Sessions:
        return Sessions(self.service.ledger)

    @property
    def browse(self) -> Browse:
        return Browse(self.service.ledger)

    def fault_names(self) -> faults.FaultNames:
        """Today's name for each spelling."""
        return self.service.faults.every()


@contextmanager
def open_site(settings: ServeSettings, publishing: Publishing | None = None) -> Iterator[Site]:
    """The service with its background work, until the block ends."""
    given = given_tokens(settings.tokens.get_secret_value() if settings.tokens else "")
    descriptions = read_code_descriptions(settings.code_descriptions) if settings.code_descriptions else {}
    glossary = read_glossary(settings.glossary)
    with ExitStack() as stack:
        service = stack.enter_context(Service.open(settings))
        service.watch_ledger()
        keyring = Keyring(Tokens(service.ledger).holders, given)
        check_address(settings.host, keyring)
        cases: Store = service.pipeline.cases
        others: list[Store] = [service.pipeline.outcomes, service.feed.signals, service.feed.orders]
        if publishing:
            publisher = stack.enter_context(publishing(service))
            cases, others = (
                published(cases, publisher.cases),
                [published(one, publisher.rejects) for one in others],
            )
        outcomes, signals, orders = others
        stack.enter_context(service.background())
        releases = Releases(service.ledger, service.costs, settings.redis_url)
        rebuilds = stack.enter_context(PeriodicRebuilds(service.ledger, service.costs, settings))
        webhook = WebhookWatch(service.outbox)
        stack.enter_context(repeating("watching the webhook", webhook.look, seconds=1.0, effort=0.02))
        intake = Intake(cases, outcomes, signals, orders)
        yield Site(service, intake, releases, rebuilds, keyring, CodeWords(descriptions), webhook, glossary)


async def site_of(request: Request) -> Site:
    """The templates find it in the request's state."""
    site: Site = request.app.state.site
    request.state.site = site
    return site


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"  # Starlette's own `path` stops at a newline


register_url_convertor("text", _AnyText())

Here = Annotated[Site, Depends(site_of)]
PageSize = Annotated[int, Query(ge=1, le=1000)]
