module reference #(parameter W = 4) (
    input  [W-1:0]   a,
    input  [W-1:0]   b,
    input  [2*W+3:0] c,
    output [2*W+3:0] y
);
  assign y = a * b + c;
endmodule
