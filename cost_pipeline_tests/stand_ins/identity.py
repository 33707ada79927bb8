"""Google's and AWS's token services. The token that each issues is the identity's name."""

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route

_ACCOUNTS = r"/iamcredentials\.googleapis\.com/v1/projects/-/serviceAccounts"


class IdentityStandIn(StandIn):
    @route("POST", r"/sts\.googleapis\.com/v1/token")
    def exchange(self, request):
        form = request.form
        if form["subject_token"] != f"id-token for {form['audience']}":
            return Reply({"error": "invalid_grant", "error_description": "Wrong audience"}, 400)
        return {"access_token": "federated", "token_type": "Bearer", "expires_in": 3600}

    @route("POST", _ACCOUNTS + "/(.+):generateAccessToken")
    def impersonate(self, request, account):
        if request.headers["Authorization"] != "Bearer federated":
            return Reply({"error": {"code": 401}}, 401)
        return {"accessToken": account, "expireTime": "2100-01-01T00:00:00Z"}

    @route("POST", "/")
    def assume_role(self, request):
        if request.form["WebIdentityToken"] != "id-token for sts.amazonaws.com":
            return Reply("<Error><Code>InvalidIdentityToken</Code></Error>", 400)
        return f"""<Response><AssumeRoleWithWebIdentityResult><Credentials>
            <AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
            <SessionToken>{request.form["RoleArn"]}</SessionToken>
            <Expiration>2100-01-01T00:00:00Z</Expiration>
            </Credentials></AssumeRoleWithWebIdentityResult></Response>"""
