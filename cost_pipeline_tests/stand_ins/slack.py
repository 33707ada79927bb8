"""A Slack incoming webhook that enforces Slack's documented limits."""

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route


class SlackStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.messages = {}

    def webhook(self, channel):
        return f"{self.url}/services/{channel}/s3cret"

    @route("POST", r"/services/(\w+)/s3cret")
    def post(self, request, channel):
        message = request.json
        blocks = message.get("blocks", [])
        if not message.get("text"):
            return Reply("no_text", 400)
        if len(blocks) > 50 or not all(0 < len(b["text"]["text"]) <= 3000 for b in blocks):
            return Reply("invalid_blocks", 400)
        self.messages.setdefault(channel, []).append(message)
        return "ok"

    def not_found(self, request):
        return Reply("no_service", 404)
