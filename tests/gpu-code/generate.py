# SPDX-License-Identifier: MIT
"""Generates OpenCL kernels whose results are the same on every conforming device."""

import random
from collections.abc import Callable

INTEGERS = ["uchar", "char", "ushort", "short", "uint", "int", "ulong", "long"]
VECTORS = ["uchar4", "ushort2", "short2", "uint2"]
REALS = ["float", "double", "float2"]
TYPES = INTEGERS + VECTORS + REALS
# Each of these commutes with itself, so the order of the work-items does not matter.
ATOMICS = ["add", "sub", "min", "max", "and", "or", "xor"]

PRELUDE = """
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Devices differ in the bits of a NaN.
uint bits32(float x) { return isnan(x) ? 1 : as_uint(x); }
uint bits64(double x) { return isnan(x) ? 1 : as_uint2(x).x * 3 + as_uint2(x).y; }
float to_half(float x) { ushort h; vstore_half(x, 0, (half*)&h); return vload_half(0, (half*)&h); }
#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define IN_HALF(a, op, b) (float)((half)(a) op (half)(b))
#define IN_HALF2(a, op, b) convert_float2(convert_half2(a) op convert_half2(b))
#else
#define IN_HALF(a, op, b) to_half(to_half(a) op to_half(b))
#define IN_HALF2(a, op, b) (float2)(IN_HALF((a).x, op, (b).x), IN_HALF((a).y, op, (b).y))
#endif
__attribute__((noinline)) uint called(uint* array, uint index, global const uint* in) {
    array[index % 8] += in[index % 512];
    return array[index / 8 % 8];
}
"""


def element(kind: str) -> str:
    return kind.rstrip("24")


def width(kind: str) -> int:
    return int(kind[-1]) if kind[-1].isdigit() else 1


def unsigned(kind: str) -> str:
    return kind if kind.startswith("u") else "u" + kind


def word_of(kind: str, value: str) -> str:
    """Folds a value into 32 bits."""
    if width(kind) > 1:
        parts = (word_of(element(kind), f"({value}).s{n}") for n in range(width(kind)))
        return "(" + " + ".join(f"{part} * {2 * n + 1}u" for n, part in enumerate(parts)) + ")"
    if kind in REALS:
        return f"bits{32 if kind == 'float' else 64}({value})"
    return (
        f"(as_uint2({value}).x + as_uint2({value}).y * 5)" if "long" in kind else f"(uint)({value})"
    )


class Kernel:
    """Has two variables of each type, and changes them by random statements."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.loops = 0

    def variable(self, kind: str) -> str:
        return f"{kind}_{self.pick('ab')}"

    def constant(self, kind: str) -> str:
        if kind in REALS:
            value = self.pick([0.0, 0.5, 1.0, -2.0, 4.0, self.random.uniform(-300, 300)])
            return f"({kind})(({element(kind)}){value!r})"
        value = self.pick(
            [0, 1, 7, 64, 255, 2**64 - 1, self.random.getrandbits(self.pick([12, 31, 64]))]
        )
        return f"({kind})(({element(kind)}){value}ul)"

    def value(self, kind: str, depth: int = 2) -> str:
        if depth == 0:
            return self.constant(kind) if self.random.random() < 0.2 else self.variable(kind)
        roll = self.random.random()
        if roll < 0.2:
            return self.converted(kind, depth - 1)
        a, b, c = (self.value(kind, self.random.randrange(depth)) for _ in range(3))
        if roll < 0.3:
            return f"({kind})({self.condition(depth - 1)} ? {a} : {b})"
        forms = self.real_forms(kind) if kind in REALS else self.integer_forms(kind)
        return f"({kind})({self.pick(forms).format(a=a, b=b, c=c)})"

    def integer_forms(self, kind: str) -> list[str]:
        # Signed overflow is undefined, and so is that of a short's promotion to int.
        wide = unsigned(kind) if width(kind) > 1 or "long" in kind else "uint"
        forms = [
            f"convert_{kind}(convert_{wide}({{a}}) {op} convert_{wide}({{b}}))"
            for op in ("+", "-", "*", "<<")
        ]
        forms += [f"{{a}} {op} {{b}}" for op in ("&", "|", "^", ">>", "& ~")]
        forms += [
            f"{name}({{a}}, {{b}})"
            for name in ("min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate")
        ]
        forms += [f"as_{kind}(abs_diff({{a}}, {{b}}))", "clz({a})", "popcount({a})"]
        forms += ["bitselect({a}, {b}, {c})", "max(min({a}, {b}), min(max({a}, {b}), {c}))"]
        # LLVM 17 wrongly shortens the division of a ulong that it knows to be sign-extended.
        dividend = "({a} ^ upsample(in[0], in[1]))" if kind == "ulong" else "{a}"
        forms += [f"{dividend} {op} max({{b}}, ({kind})(1))" for op in "/%"]
        if kind in ("int", "uint"):
            forms += [f"as_{kind}(mad24((uint){{a}} >> 8, (uint){{b}} >> 24, (uint){{c}}))"]
        return forms

    def real_forms(self, kind: str) -> list[str]:
        forms = [f"{{a}} {op} {{b}}" for op in "+-*/"] + ["fma({a}, {b}, {c})", "-fabs({a}) * {b}"]
        forms += [f"{name}({{a}})" for name in ("sqrt", "floor", "ceil", "trunc", "rint", "round")]
        # Adding 0 hides which zero these return.
        forms += [f"{name}({{a}}, {{b}}) + 0.0f" for name in ("fmin", "fmax")]
        forms += [f"ldexp({{a}}, {self.variable('char')} % 8)"]
        if kind != "double":
            macro = "IN_HALF" if kind == "float" else "IN_HALF2"
            forms += [f"{macro}({{a}}, {op}, {{b}})" for op in "+-*"]
        return forms

    def converted(self, kind: str, depth: int) -> str:
        if width(kind) > 1:
            parts = (self.value(element(kind), depth) for _ in range(width(kind)))
            return f"({kind})({', '.join(parts)})"
        other = self.pick(TYPES)
        value = f"({self.value(other, depth)})"
        if width(other) > 1:
            value += f".s{self.random.randrange(width(other))}"
        if other in REALS and kind not in REALS:
            rounding = self.pick(["", "_rte", "_rtp", "_rtn"])
            # Some devices saturate wrongly at the ends of the wide types, and for NaN.
            value = f"fmin(fmax((double){value}, -2e9), 2e9)"
            return f"convert_{kind}_sat{rounding}({value})"
        return f"convert_{kind}{'' if kind in REALS else self.pick(['', '_sat'])}({value})"

    def condition(self, depth: int = 1) -> str:
        kind = self.pick([*INTEGERS, "float", "double"])
        comparison = self.pick(["<", "<=", "==", "!=", ">", ">="])
        return f"({self.value(kind, depth)} {comparison} {self.value(kind, depth)})"

    def word(self) -> str:
        kind = self.pick(TYPES)
        return f"{{ {kind} value = {self.value(kind)}; word = {word_of(kind, 'value')}; }}"

    def block(self, depth: int) -> str:
        return "{\n" + "\n".join(self.statement(depth - 1) for _ in range(3)) + "\n}"

    def loop(self, depth: int) -> str:
        self.loops += 1
        n = f"n{self.loops}"
        leave = f"if {self.condition()} {self.pick(['break', 'continue'])};"
        count = f"{self.variable('uint')} % 5"
        return f"for (uint {n} = {count}; {n} != 0; --{n}) {{ {leave} {self.block(depth)} }}"

    def atomic(self) -> str:
        which = self.random.randrange(len(ATOMICS))
        space = self.pick(["tallies", "(out + 15 * get_global_size(0))"])
        place = f"&{space}[{which} * 8 + {self.variable('uchar')} % 8]"
        return f"{self.word()} atomic_{ATOMICS[which]}({place}, word);"

    def statement(self, depth: int) -> str:
        kind = self.pick(TYPES)
        index = self.variable("uint")
        makers: list[Callable[[], str]] = [
            lambda: f"{self.variable(kind)} = {self.value(kind, 3)};"
        ] * 6 + [
            lambda: f"{self.word()} hash = hash * 31 + word;",
            lambda: f"{self.word()} array[{index} % 8] ^= word; uint_a += array[hash % 8];",
            lambda: f"uint_b ^= called(array, {index}, in);",
            lambda: f"wide[{index} % 16] += hash; hash ^= wide[uint_b / 16 % 16];",
            lambda: f"short_a ^= ((global const short*)in)[{index} % 999];",
            lambda: f"uchar4_b += vload4(0, (global const uchar*)in + {index} % 999);",
            self.atomic,
        ]
        if depth > 0:
            makers += [
                lambda: f"if {self.condition()} {self.block(depth)} else {self.block(depth)}",
                lambda: self.loop(depth),
            ] * 2
        return self.pick(makers)()

    def exchange(self) -> str:
        """Takes a value of any type from another work-item, through local memory."""
        kind = self.pick(TYPES)
        other = f"(item * {self.pick([1, 5, 95])} + {self.random.randrange(96)}) % 96"
        return f"""((local {kind}*)shared)[item] = {self.value(kind)};
            barrier(CLK_LOCAL_MEM_FENCE);
            {self.variable(kind)} = ((local {kind}*)shared)[{other}];
            barrier(CLK_LOCAL_MEM_FENCE);"""

    def start(self, kind: str, index: int) -> str:
        word = f"in[{index} * 144 + id / 2 + id % 3]"
        if kind in REALS:
            return f"({kind})((int){word} / 65537.0f)"
        if "long" in kind or kind == "uint2":
            return f"as_{kind}(upsample({word}, in[id]) >> id % 40)"
        return f"as_{kind}({word})" if width(kind) > 1 else f"({kind})({word} >> id % 29)"

    def text(self, name: str) -> str:
        names = [(kind, f"{kind}_{letter}") for kind in TYPES for letter in "ab"]
        lines = [f"{kind} {n} = {self.start(kind, i)};" for i, (kind, n) in enumerate(names)]
        for _ in range(3):
            lines += [self.statement(2) for _ in range(4)] + [self.exchange()]
        for number, kind in enumerate(TYPES):
            both = f"{word_of(kind, kind + '_a')} * 7 + {word_of(kind, kind + '_b')}"
            lines += [f"out[{number} * get_global_size(0) + id] = {both};"]
        body = "\n".join(lines)
        return f"""
kernel void {name}(global const uint* in, global uint* out) {{
local ulong shared[96];
local uint tallies[96];
const uint id = get_global_id(0), item = get_local_id(0);
uint hash = id, word, array[8] = {{0}};
uint16 wide = vload16(id, in);
tallies[item] = in[item];
barrier(CLK_LOCAL_MEM_FENCE);
{body}
out[id] += hash + tallies[item];
}}"""


def program(seeds: range) -> str:
    """Returns a program with a kernel `seed_N` for each seed."""
    return PRELUDE + "".join(Kernel(seed).text(f"seed_{seed}") for seed in seeds)
