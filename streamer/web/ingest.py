"""Posts sent to the daemon by another program."""

from uuid import uuid4

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from streamer.analysis import Analysis
from streamer.errors import InputError
from streamer.formats.records import parse_json, post_from
from streamer.messages import Post
from streamer.sources import Delivery
from streamer.web.desk import desk_of

MOST_POSTS = 10_000


async def take_posts(request: Request) -> Response:
    """Answers only once the posts are on disk, so a sender that retries until it gets an answer loses none."""
    desk = desk_of(request)
    posts = await desk.run(_posts, (await request.body()).decode("utf-8-sig", "replace"), desk.analysis)
    await desk.engine.commit(Delivery(posts))
    return JSONResponse({"keys": [post.key for post in posts]})


async def delete_post(request: Request) -> Response:
    await desk_of(request).engine.commit(Delivery(deleted=[request.path_params["key"]]))
    return Response(status_code=204)


def _posts(body: str, analysis: Analysis) -> list[Post]:
    """All of them or none: one post, an array of posts, or a post on each line."""
    lines = [line for line in body.split("\n") if line.strip()]
    if len(lines) > 1 and lines[0].startswith("{") and lines[0].rstrip().endswith("}"):
        body = f"[{','.join(lines)}]"
    records = parsed if isinstance(parsed := parse_json(body), list) else [parsed]
    if len(records) > MOST_POSTS:
        raise InputError(f"a request is limited to {MOST_POSTS:,} posts")
    posts, router = [], analysis.router()
    for number, record in enumerate(records, 1):
        try:
            post = post_from(record)
            if post.company:
                router.resolve(post.company)
        except InputError as error:
            raise InputError(f"post {number}: {error}") from error
        posts.append(replace(post, key=f"api:{uuid4().hex if post.id in (None, '') else post.id}"))
    return posts


ROUTES = [
    Route("/api/posts", take_posts, methods=["POST"]),
    Route("/api/posts/{key:path}", delete_post, methods=["DELETE"]),
]
