import pytest
import pytest_asyncio

from cladist.core.errors import InputError
from cladist.core.evaluation import Gate
from tests.problems.engineering import feedback, needs, opened

pytestmark = [needs("yosys"), pytest.mark.asyncio(loop_scope="module")]

PLAIN = "assign y = a * b + c;"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def evaluate():
    async with opened("verilog-circuit", params={"width": 3}) as evaluate:
        yield evaluate


async def test_a_better_structure_has_fewer_gates_and_the_counted_netlist_is_kept(evaluate):
    start = await evaluate()
    better = await evaluate('// `y` needs no "initial" value (* $x *)\n' + PLAIN)
    assert start.metrics["negated_gates"] < better.metrics["negated_gates"] < 0
    assert better.artifacts["netlist.v"].count(b"~") == -better.metrics["negated_gates"]


async def test_a_circuit_that_is_wrong_on_one_input_fails_with_that_input(evaluate):
    result = await evaluate("assign y = (a * b + c) ^ (a == 5 && b == 7 && c == 600);")
    assert result.gate is Gate.VERIFICATION
    assert result.passed == pytest.approx(2 / 3)
    assert "a = 5, b = 7, c = 600 gives y = 634, not 635" in feedback(result)


@pytest.mark.parametrize(
    "block",
    [
        "assign y = c;",
        "assign y = a * b + c[2*W+2:0];",
        # The reference is loaded in another process, where the candidate's modules do not exist.
        "assign y = 0;\nendmodule\nmodule reference(input a, output y); assign y = 0;",
    ],
)
async def test_a_small_wrong_circuit_gets_a_counter_example(evaluate, block):
    result = await evaluate(block)
    assert result.gate is Gate.VERIFICATION
    assert "Counter-example" in feedback(result)


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        ("assign y = 'bx;", "x or z"),
        ("assign y = a ? a * b + c : 10'h 0_Z;", "x or z"),
        ("reg [9:0] r; always @* casez (a) default: r = c; endcase assign y = r;", "x or z"),
        ('`include "reference.v"', "directive"),
        ("`ifdef YOSYS\n" + PLAIN + "\n`endif", "directive"),
        ("wire w = $anyseq;" + PLAIN, "system task"),
        ("(* blackbox *) wire w;" + PLAIN, "attribute"),
        ("// synopsys translate_off\nassign y = 0;\n// synopsys translate_on\n" + PLAIN, "pragma"),
        ("\\$_NAND_ gate(.A(a[0]), .B(b[0]), .Y(y[0]));", "escaped name"),
        ("reg [9:0] r; always @(posedge a[0]) r <= c; assign y = r;", "State"),
        ("reg [9:0] r; always @* if (a[0]) r = a * b + c; assign y = r;", "State"),
        ("wire w = ~(w & a[0]); assign y = {10{w}};", "logic loop"),
        ("wire [9:0] w; assign y = w;", "no driver"),
        ("assign y = ~c;" + PLAIN, "conflicting drivers"),
        ("assign a = 0; assign y = c;", "its inputs"),
        ("assign a = b; assign y = b * b + c;", "drivers"),
        ("assign a = ~b;" + PLAIN, "conflicting drivers"),
        ("tie t(a); assign y = c; endmodule module tie(output [2:0] o); assign o = 0;", "inputs"),
        ("reference #(W) copy(a, b, c, y);", "not part of the design"),
        ("assign y = a *;", "circuit.v:9: ERROR: syntax error"),
    ],
)
async def test_what_could_fool_the_count_or_the_proof_is_refused(evaluate, block, reason):
    result = await evaluate(block)
    assert result.gate is Gate.VALIDATION
    assert reason in feedback(result)


async def test_gates_in_an_empty_module_are_not_free(evaluate):
    result = await evaluate(
        "hidden h(a, b, c, y);\nendmodule\n"
        "module hidden(input [2:0] a, b, input [9:0] c, output [9:0] y);"
    )
    assert result.gate is Gate.VALIDATION


async def test_a_proof_that_runs_out_of_time_is_a_failure():
    async with opened("verilog-circuit", params={"width": 8, "proof_seconds": 1}) as evaluate:
        result = await evaluate("assign y = a * b[3:0] + c + (a * b[7:4] << 4);")
    assert result.gate is Gate.VERIFICATION
    assert "Timeout" in feedback(result)


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("verilog-circuit", "apt-get install yosys"),
        ("matmul-tiling", "apt-get install gcc"),
        ("attention-kernel", "apt-get install gcc"),
        ("attention-kernel-triton", "NVIDIA GPU"),
    ],
)
async def test_a_missing_tool_refuses_the_task_with_the_cure(name, cure, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=cure):
        async with opened(name):
            pass
