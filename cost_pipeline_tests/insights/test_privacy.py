from cost_pipeline.insights.privacy import without_emails


def test_known_people_are_numbered_first():
    known = ["b@example.com", "dbt@acme.iam.gserviceaccount.com", "a@example.com"]
    assert without_emails("a@example.com, c@example.com", lambda: known) == "person 2, person 3"


def test_each_person_keeps_one_number():
    names = (
        "A.B+x@example.com, o'c@example.co.uk",
        "by a.b+x@EXAMPLE.com.",
        "dbt@acme.iam.gserviceaccount.com",
        "pkg@1.2.3",
    )
    assert without_emails(names) == (
        "person 1, person 2",
        "by person 1.",
        "dbt (acme)",
        "pkg@1.2.3",
    )
