"""What the store promises, on SQLite and on PostgreSQL."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cladist.core.attempts import Plan, Proposal, Rejected, ToolStep
from cladist.core.errors import AlreadyExists, InputError, NotFound, StaleLease, WrongState
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.experiment import Confirmation, Phase, State, Stop
from cladist.core.models import Call, Prompt, Reply, ToolResult
from cladist.core.scoring import failure
from cladist.core.task import Task
from cladist.store import prepared, schema
from cladist.store.jobs import MAX_EXPIRIES
from cladist.store.store import Store
from tests.store.conftest import evaluate, program, propose, scoring


def test_the_migrations_build_the_schema(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "cladist_format"})
        assert compare_metadata(context, schema.metadata) == []


def test_a_newer_store_is_refused_untouched(store, store_url):
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE cladist_format SET version_num = '99'"))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        Store(store_url)
    with store.database.read() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM cladist_format")) == "99"


def test_an_experiment_is_found_by_each_of_its_names(store, records):
    experiment = records.experiment()
    for name in (experiment.nickname, experiment.id, experiment.name):
        assert store.find(name).id == records.id
    with pytest.raises(NotFound):
        store.find("first' OR '1'='1")
    with pytest.raises(AlreadyExists, match="resume first"):
        store.create(Task(name="again", files={}), nickname="first")


def test_only_correct_finite_results_lead_and_negative_scores_work(records):
    evaluate(records, 1, scoring(math.nan))
    evaluate(records, 2, scoring(math.inf))
    evaluate(records, 3, failure(Gate.VALIDATION, "no"))
    evaluate(records, 4, scoring(50, gate=Gate.VERIFICATION, passed=0.9))
    evaluate(records, 5, scoring(99, stages_left=1))
    best = evaluate(records, 6, scoring(-2))
    evaluate(records, 7, scoring(-2))
    experiment = records.experiment()
    assert (experiment.leader, experiment.leader_score) == (best, -2)
    assert (experiment.programs, experiment.failed) == (8, 4)
    assert [entry.number for entry in records.history.top(9)] == [best, 7, 0, 5]


def test_a_duplicate_is_rejected_and_never_queued(records):
    evaluate(records, 1, scoring(1))
    twin = propose(records, 1)
    assert records.history.entry(twin).rejection.reason == "duplicate"
    assert records.jobs.lease(5, 60) == []
    experiment = records.experiment()
    assert (experiment.programs, experiment.candidates, experiment.rejected) == (2, 2, 1)


def test_trials_are_counted_apart_and_can_lead(records):
    trial = evaluate(records, 1, scoring(5), trial=True)
    experiment = records.experiment()
    assert (experiment.programs, experiment.trials, experiment.leader) == (1, 1, trial)


def test_an_expired_token_works_until_the_job_is_handed_out_again(records, clock):
    first, second = propose(records, 1), propose(records, 2)
    old = records.jobs.lease(2, 60)
    assert records.jobs.lease(2, 60) == []
    clock.now += 61
    records.jobs.complete(second, old[1].token, scoring(2))
    [new] = records.jobs.lease(2, 60)
    with pytest.raises(StaleLease):
        records.jobs.complete(first, old[0].token, scoring(100))
    records.jobs.complete(first, new.token, scoring(1))
    with pytest.raises(StaleLease):
        records.jobs.complete(first, new.token, scoring(100))
    assert (records.experiment().programs, records.experiment().leader_score) == (3, 2)


def test_a_renewed_lease_is_kept(records, clock):
    number = propose(records, 1)
    [lease] = records.jobs.lease(1, 60)
    clock.now += 50
    records.jobs.renew(number, lease.token, 60)
    clock.now += 50
    assert records.jobs.lease(1, 60) == []


def test_a_job_that_keeps_losing_its_worker_is_given_up_without_a_score(records):
    number = propose(records, 1)
    for _ in range(MAX_EXPIRIES):
        [lease] = records.jobs.lease(1, 60)
        records.jobs.give_back(number, lease.token)
    assert records.jobs.lease(1, 60) == []
    assert records.history.entry(number).rejection.reason == "abandoned"
    assert (records.experiment().programs, records.experiment().failed) == (1, 0)


def test_racing_workers_never_share_a_job(records, store_url):
    numbers = [propose(records, value) for value in range(1, 25)]

    def drain(_):
        with Store(store_url) as store:
            jobs, taken = store.find("first").jobs, []
            while leases := jobs.lease(2, 600):
                for lease in leases:
                    jobs.complete(lease.program, lease.token, scoring(lease.program))
                    taken.append(lease.program)
            return taken

    with ThreadPoolExecutor(4) as pool:
        assert sorted(number for taken in pool.map(drain, range(4)) for number in taken) == numbers
    news = records.attempts.news(0)
    assert sorted(outcome.number for _, outcome in news.outcomes) == [0, *numbers]
    assert news.unfinished == {}


def test_one_owner_at_a_time_and_a_dead_owners_local_leases_are_freed(records, store, store_url):
    mine, remote = propose(records, 1), propose(records, 2)
    records.jobs.lease(1, 600, local=True)
    [kept] = records.jobs.lease(1, 600)
    with Store(store_url, store.clock) as other:
        successor = other.find("first")
        assert not successor.claim()
        store.database.locks.release(records.id)
        assert successor.claim()
        assert successor.experiment().stop_reason == "died"
        successor.start("resume", list(State))
        assert [lease.program for lease in successor.jobs.lease(2, 600)] == [mine]
        successor.jobs.complete(remote, kept.token, scoring(1))
        with pytest.raises(WrongState, match="taken over"):
            records.attempts.reserve(3, Plan("edit", 0), trial=False)


def test_a_paused_experiment_hands_out_nothing_but_accepts_results(records):
    number, _ = propose(records, 1), propose(records, 2)
    [lease] = records.jobs.lease(1, 60)
    records.stop(Stop(State.PAUSED, "stopped"))
    assert records.jobs.lease(1, 60) == []
    assert not records.attempts.reserve(3, Plan("edit", 0), trial=False)
    records.jobs.complete(number, lease.token, scoring(1))
    assert (records.experiment().state, records.experiment().programs) == (State.PAUSED, 2)


def test_any_text_is_stored(records):
    odd = "nul \0, lone \ud800, '; DROP TABLE attempts; -- 温度\r\n"
    records.attempts.reserve(1, Plan("edit", 0, model="m"), trial=False)
    call = Call(1, "edit", "m", Prompt(odd, (odd,)), Reply(odd, cost_usd=0.5))
    records.steps.save_call(call, 0)
    files = program(1) | {"b.txt": odd}
    records.attempts.record(1, Proposal(files, odd))
    [lease] = records.jobs.lease(1, 60)
    result = Evaluation({"score": 1, odd: 2}, insights=(Insight(odd, odd),), artifacts={"a": b"\0"})
    records.jobs.complete(1, lease.token, result)
    entry = records.history.entry(1)
    assert lease.job.files == entry.files == files
    assert entry.evaluation.insights == result.insights
    assert "DROP TABLE" in entry.description
    assert records.steps.of(1) == [call]
    assert records.history.artifacts(1) == {"a": b"\0"}


def test_one_unpriced_call_makes_the_cost_unknown(records):
    records.attempts.reserve(1, Plan("edit", 0, model="m"), trial=False)
    records.steps.save_call(Call(1, "edit", "m", Prompt("s", ("u",)), Reply("a", cost_usd=0.25)), 0)
    assert records.experiment().cost_usd == 0.25
    records.steps.save_call(Call(1, "repair", "m", Prompt("s", ("u",)), Reply("b")), 1)
    records.attempts.record(1, Rejected("no_edit", "Nothing."))
    assert (records.experiment().cost_usd, records.experiment().calls) == (None, 2)
    assert records.history.entry(1).phase is Phase.REJECTED


def test_a_new_leader_needs_a_new_confirmation(records):
    records.save_confirmation(Confirmation(evaluate(records, 1, scoring(1))))
    evaluate(records, 2, scoring(0))
    assert records.experiment().verdict == "improved"
    evaluate(records, 3, scoring(2))
    assert records.experiment().verdict == "unconfirmed"


def test_deleting_an_experiment_leaves_no_rows(store, records):
    evaluate(records, 1, scoring(1, artifacts={"a": b"1"}))
    propose(records, 2)
    store.delete(records.id)
    with store.database.read() as connection:
        for table in schema.metadata.tables.values():
            assert connection.execute(sa.select(table)).all() == []


def test_a_prepared_statement_reads_what_sqlalchemy_reads(store, records):
    evaluate(records, 1, scoring(0.5, insights=(Insight("\0", "\ud800"),), instances={"é": 1.0}))
    with store.database.read() as connection:
        for table in (schema.experiments, schema.attempts, schema.measurements):
            query = sa.select(table).order_by(*table.primary_key)
            ours, theirs = prepared.run(connection, query, {}), connection.execute(query).all()
            assert ours
            assert [repr(tuple(row)) for row in ours] == [repr(tuple(row)) for row in theirs]


def test_a_change_that_fails_leaves_nothing_for_the_next_to_commit(records):
    def fail():
        with records.scope.change() as change:
            change.update_attempt(0, description="lost")
            change.insert(schema.texts, name="task", packed=b"")

    with pytest.raises(sa.exc.IntegrityError):
        fail()
    records.add_hint("kept")
    assert records.history.entry(0).description == "initial"


def test_an_agents_program_is_isolated_only_if_it_used_a_tool(records):
    records.save_evaluator("full", has_holdout=False, isolates=True)
    for number, uses_tool in ((1, False), (2, True)):
        assert records.attempts.reserve(number, Plan("agent", 0, model="m"), trial=False)
        if uses_tool:
            records.steps.save_tool(number, 1, ToolStep(ToolResult("1", "run", "")))
        records.attempts.record(number, Proposal(program(number), ""))
        [lease] = records.jobs.lease(1, 60)
        assert lease.job.isolated == uses_tool
