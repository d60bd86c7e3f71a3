// Multiply and accumulate: y = a * b + c, unsigned, wrapping around at the width of y.
module mac #(parameter W = 4) (
    input  [W-1:0]   a,
    input  [W-1:0]   b,
    input  [2*W+3:0] c,
    output [2*W+3:0] y
);
  // EVOLVE-BLOCK-START
  // For each bit of b, add the shifted a, and keep the sum if the bit is set.
  reg [2*W+3:0] total;
  integer i;
  always @* begin
    total = c;
    for (i = 0; i < W; i = i + 1)
      if (b[i]) total = total + (a << i);
  end
  assign y = total;
  // EVOLVE-BLOCK-END
endmodule
