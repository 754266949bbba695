"""Posts sent to the daemon by another program."""

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from streamer.errors import InputError
from streamer.formats.records import parse_json, post_from
from streamer.identity import content_key
from streamer.service import Service
from streamer.sources import Delivery
from streamer.types import Post
from streamer.web.backend import backend_of

MOST_POSTS = 10_000


async def take_posts(request: Request) -> Response:
    """Answers only once the posts are on disk, so a sender that retries until it gets an answer loses none."""
    backend = backend_of(request)
    posts = await backend.run(_posts, (await request.body()).decode("utf-8-sig", "replace"), backend.service)
    await backend.engine.commit(Delivery(posts))
    router = await backend.run(backend.service.router)
    paused = [{"key": post.key, "company": company} for post in posts for company in router.paused_for(post)]
    return JSONResponse({"keys": [post.key for post in posts]} | ({"paused": paused} if paused else {}))


async def delete_post(request: Request) -> Response:
    await backend_of(request).engine.commit(Delivery(deleted=[request.path_params["key"]]))
    return Response(status_code=204)


def _posts(body: str, service: Service) -> list[Post]:
    """All of them or none: one post, an array of posts, or a post on each line."""
    lines = [line for line in body.split("\n") if line.strip()]
    if len(lines) > 1 and lines[0].startswith("{") and lines[0].rstrip().endswith("}"):
        body = f"[{','.join(lines)}]"
    records = parsed if isinstance(parsed := parse_json(body), list) else [parsed]
    if len(records) > MOST_POSTS:
        raise InputError(f"a request is limited to {MOST_POSTS:,} posts")
    posts, router = [], service.router()
    for number, record in enumerate(records, 1):
        try:
            post = post_from(record)
            if post.company:
                router.resolve(post.company)
        except InputError as error:
            raise InputError(f"post {number}: {error}") from error
        posts.append(replace(post, key=content_key(post) if post.id in (None, "") else f"api:{post.id}"))
    return posts


ROUTES = [
    Route("/api/posts", take_posts, methods=["POST"]),
    Route("/api/posts/{key:path}", delete_post, methods=["DELETE"]),
]
