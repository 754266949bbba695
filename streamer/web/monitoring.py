"""What Prometheus and a supervisor ask for. Starlette runs these in threads, so a long scrape delays no post."""

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route


def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.engine.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def health(request: Request) -> Response:
    problems = request.app.state.engine.metrics.problems()
    return JSONResponse({"healthy": not problems, "problems": problems}, 503 if problems else 200)


ROUTES = [Route("/metrics", metrics), Route("/healthz", health)]
