"""A `ScaffoldDesk` over the Model Context Protocol. It needs the `mcp` extra."""

import socket
from importlib.metadata import version
from typing import Any

import anyio
import orjson
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from jockey_env.agents.scaffold import ScaffoldDesk

_GREETING = "A benchmark of horse-race forecasting. Call the tool `instructions` first, and again after `end_phase`."


def server_for(desk: ScaffoldDesk) -> Server[Any]:
    tools = [
        types.Tool(name=each["name"], description=each["description"], input_schema=each["parameters"])
        for each in desk.schemas()
    ]

    async def list_tools(context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        # A race day may take minutes, during which the server must still answer pings.
        reply = await anyio.to_thread.run_sync(desk.call, request.name, request.arguments or {})
        text = types.TextContent(type="text", text=orjson.dumps(reply).decode())
        return types.CallToolResult(content=[text], structured_content=reply, is_error="error" in reply)

    return Server(
        "jockeybench",
        version=version("jockeybench-gym"),
        instructions=_GREETING,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(server: Server[Any]) -> None:
    """Until the client hangs up."""

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)


def serve_http(server: Server[Any], listener: socket.socket) -> None:
    """At the path /mcp, until interrupted."""
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
