include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Sluice_Dialect : Dialect {
  let name = "sluice";
  let cppNamespace = "::sluice::ir";
  let summary = "Sluice's primitives on tensors of known shape";
  let description = [{
    A primitive has the name, operands and attributes that it has in ops/primitives, less `shape`
    and `dtype`, which its result type gives. Its meaning is documented there, and its type rule
    there is its verifier here. Signless integers are signed, and i1 is bool.

    A tensor's shape has the sizes of the run that is being compiled. If some are open, its encoding
    lists the number of each one's expression, with 0 for a constant. An op's attribute `open` does
    the same for the one of its own attributes that may be open.
  }];
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
    // The tensors that `sluice.weight` ops refer to, which are too large to copy into attributes.
    std::vector<::sluice::Tensor> weights;
    // Where the expressions of open sizes are, if there are any.
    ::sluice::symbolic::SizeSpace* sizes = nullptr;
    // How many may compile at once.
    int threads = 1;
    llvm::DenseMap<mlir::TypeID, ::sluice::Traits> traits;  // Of each op.
  }];
}

def StaticTensor : StaticShapeTensorOf<[AnyFloat, AnyInteger]>;

def CombinerAttr : StringBasedAttr<CPred<"::sluice::ir::CombinerOf($_self).has_value()">, "a combiner"> {
  let returnType = "::sluice::Combine";
  let convertFromStorage = "::sluice::ir::CombinerOf($_self).value()";
  let constBuilderCall = "$_builder.getStringAttr(::sluice::primitive::NameOf($0))";
}

// An op that is no primitive states its traits here: its kind, and the other fields of `Traits`.
class Sluice_Op<string mnemonic, string kind, list<Trait> traits> : Op<Sluice_Dialect, mnemonic, traits> {
  code members = "";
  let extraClassDeclaration =
      "static constexpr ::sluice::Traits kTraits = {.kind = ::sluice::Kind::" # kind # "};" # members;
}

defvar rereads = ", .rereads_operands = true";

// One with a result and a verifier.
class Sluice_Lowered<string mnemonic, string kind, list<Trait> traits = [Pure]>
    : Sluice_Op<mnemonic, kind, traits> {
  let results = (outs StaticTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Primitive : NativeOpTrait<"Primitive"> { let cppNamespace = "::sluice::ir"; }

class Sluice_Primitive<string mnemonic, dag inputs, list<Trait> traits = []>
    : Op<Sluice_Dialect, mnemonic, !listconcat([Pure, Primitive], traits)> {
  let arguments = inputs;
  let results = (outs StaticTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

//===------------------------------------------------------------------------------------------===//
// Constants
//===------------------------------------------------------------------------------------------===//

def Sluice_ConstantOp
    : Sluice_Op<"constant", "kConstant", [Pure, ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A small tensor, or one of any size whose elements are all the same";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs StaticTensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Sluice_WeightOp : Sluice_Lowered<"weight", "kConstant"> {
  let summary = "A large constant, kept outside the IR";
  let arguments = (ins I64Attr:$index);
  let assemblyFormat = "$index attr-dict `:` type($result)";
}

def Sluice_IotaOp : Sluice_Primitive<"iota", (ins)> {
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Sluice_SizeOp : Sluice_Primitive<"size", (ins DenseI64ArrayAttr:$value)> {
  let assemblyFormat = "attr-dict `:` type($result)";
}

//===------------------------------------------------------------------------------------------===//
// Element-wise primitives. Here they do not broadcast.
//===------------------------------------------------------------------------------------------===//

class Sluice_Unary<string mnemonic> : Sluice_Primitive<mnemonic, (ins StaticTensor:$input),
    [Elementwise, AllTypesMatch<["input", "result"]>]> {
  let assemblyFormat = "$input attr-dict `:` type($result)";
}
class Sluice_Binary<string mnemonic>
    : Sluice_Primitive<mnemonic, (ins StaticTensor:$lhs, StaticTensor:$rhs),
                       [Elementwise, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}
class Sluice_Comparison<string mnemonic>
    : Sluice_Primitive<mnemonic, (ins StaticTensor:$lhs, StaticTensor:$rhs), [Elementwise]>;

foreach name = ["Neg", "Abs", "Floor", "Ceil", "Round", "Sqrt", "Exp"] in
  def Sluice_#name#Op : Sluice_Unary<!tolower(name)>;

foreach name = ["Add", "Sub", "Mul", "Div", "Rem", "Pow", "Max", "Min", "And", "Or", "Xor", "Threefry"] in
  def Sluice_#name#Op : Sluice_Binary<!tolower(name)>;

def Sluice_MathOp : Sluice_Primitive<"math", (ins Variadic<StaticShapeTensorOf<[AnyFloat]>>:$inputs,
    StrAttr:$function), [Elementwise, NativeOpTrait<"SameOperandsAndResultType">]> {
  let summary = "Any other function of floats, such as `tanh`, which no pass looks into";
  let assemblyFormat = "$function $inputs attr-dict `:` type($inputs) `->` type($result)";
}

def Sluice_EqualOp : Sluice_Comparison<"equal">;
def Sluice_NotEqualOp : Sluice_Comparison<"not_equal">;
def Sluice_LessOp : Sluice_Comparison<"less">;
def Sluice_LessEqualOp : Sluice_Comparison<"less_equal">;

def Sluice_CastOp : Sluice_Primitive<"cast", (ins StaticTensor:$input), [Elementwise]>;
def Sluice_BitcastOp : Sluice_Primitive<"bitcast", (ins StaticTensor:$input), [Elementwise]>;
def Sluice_SelectOp : Sluice_Primitive<"select",
    (ins StaticTensor:$condition, StaticTensor:$if_true, StaticTensor:$if_false), [Elementwise]>;

//===------------------------------------------------------------------------------------------===//
// The other primitives
//===------------------------------------------------------------------------------------------===//

def Sluice_ReshapeOp : Sluice_Primitive<"reshape", (ins StaticTensor:$input)>;
def Sluice_BroadcastOp : Sluice_Primitive<"broadcast", (ins StaticTensor:$input)>;
def Sluice_TransposeOp : Sluice_Primitive<"transpose",
    (ins StaticTensor:$input, DenseI64ArrayAttr:$permutation)>;
def Sluice_SliceOp : Sluice_Primitive<"slice",
    (ins StaticTensor:$input, DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$strides)>;
def Sluice_PadOp : Sluice_Primitive<"pad",
    (ins StaticTensor:$input, StaticTensor:$fill, DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high)>;
def Sluice_ConcatOp : Sluice_Primitive<"concat", (ins Variadic<StaticTensor>:$parts, I64Attr:$axis)>;
def Sluice_WindowsOp : Sluice_Primitive<"windows",
    (ins StaticTensor:$input, I64Attr:$axis, I64Attr:$size, I64Attr:$stride, I64Attr:$dilation)>;
def Sluice_OverlapAddOp : Sluice_Primitive<"overlap_add",
    (ins StaticTensor:$input, I64Attr:$axis, I64Attr:$extent, I64Attr:$stride, I64Attr:$dilation)>;

def Sluice_GatherOp : Sluice_Primitive<"gather", (ins StaticTensor:$input, StaticTensor:$indices)>;
def Sluice_ScatterOp : Sluice_Primitive<"scatter",
    (ins StaticTensor:$input, StaticTensor:$indices, StaticTensor:$updates, CombinerAttr:$combiner)>;

def Sluice_ReduceOp : Sluice_Primitive<"reduce",
    (ins StaticTensor:$input, CombinerAttr:$combiner, DenseI64ArrayAttr:$axes)>;
def Sluice_ArgReduceOp : Sluice_Primitive<"arg_reduce",
    (ins StaticTensor:$input, CombinerAttr:$combiner, I64Attr:$axis)>;
def Sluice_CumulativeOp : Sluice_Primitive<"cumulative", (ins StaticTensor:$input, CombinerAttr:$combiner)>;
def Sluice_ArgSortOp : Sluice_Primitive<"arg_sort", (ins StaticTensor:$input, BoolAttr:$descending)>;

def Sluice_TreeEnsembleOp : Sluice_Primitive<"tree_ensemble",
    (ins StaticTensor:$input, StaticTensor:$nodes, StaticTensor:$roots, StaticTensor:$leaves,
         I64Attr:$depth, CombinerAttr:$combiner)>;
def Sluice_DequantizeOp : Sluice_Primitive<"dequantize",
    (ins StaticTensor:$codes, StaticTensor:$scales, StaticTensor:$zero_points, I64Attr:$bits,
         BoolAttr:$rounds_activations)>;
def Sluice_MatMulOp : Sluice_Primitive<"matmul", (ins StaticTensor:$lhs, StaticTensor:$rhs)>;

class Sluice_Convolution<string mnemonic, dag operands> : Sluice_Primitive<mnemonic, !con(operands,
    (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations, DenseI64ArrayAttr:$low,
         DenseI64ArrayAttr:$high, I64Attr:$groups))>;
def Sluice_ConvolutionOp
    : Sluice_Convolution<"convolution", (ins StaticTensor:$input, StaticTensor:$filter)>;
def Sluice_ConvolutionInputGradientOp : Sluice_Convolution<"convolution_input_gradient",
    (ins StaticTensor:$gradient, StaticTensor:$filter)>;
def Sluice_ConvolutionFilterGradientOp : Sluice_Convolution<"convolution_filter_gradient",
    (ins StaticTensor:$input, StaticTensor:$gradient)>;

def Sluice_AssertOp : Op<Sluice_Dialect, "assert", [Primitive, MemoryEffects<[MemWrite]>]> {
  let arguments = (ins StaticTensor:$condition, Variadic<StaticTensor>:$data, StrAttr:$code, StrAttr:$message,
                       OptionalAttr<I64Attr>:$limit);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}
def Sluice_PrintOp : Op<Sluice_Dialect, "print", [Primitive, MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Variadic<StaticTensor>:$data, StrAttr:$message);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}
// It lacks the trait `Primitive`, so that it is never folded. Its effect keeps these ops in one
// order on every replica, whatever their shapes.
def Sluice_AllReduceOp
    : Sluice_Op<"all_reduce", "kOpaque", [MemoryEffects<[MemWrite]>, AllTypesMatch<["input", "result"]>]> {
  let summary = "The sum over the replicas, which the host forms";
  let arguments = (ins StaticTensor:$input, StrAttr:$label);
  let results = (outs StaticTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}
// It may fail, so it runs only where it stands.
def Sluice_CustomCallOp : Sluice_Lowered<"custom_call", "kOpaque", [MemoryEffects<[MemWrite]>]> {
  let summary = "A user's own kernel, which the host calls";
  let arguments = (ins Variadic<StaticTensor>:$inputs, StrAttr:$callee);
}

//===------------------------------------------------------------------------------------------===//
// Control flow. Regions may use the values around them.
//===------------------------------------------------------------------------------------------===//

def Sluice_BranchOp : Sluice_Op<"branch", "kNone", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Runs the region that a scalar picks: true picks the first, a stray number the last";
  let arguments = (ins StaticTensor:$selector);
  let results = (outs Variadic<StaticTensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let assemblyFormat = "operands attr-dict-with-keyword `:` functional-type(operands, results) $branches";
  let hasRegionVerifier = 1;
}

def Sluice_LoopOp : Sluice_Op<"loop", "kNone", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Runs its body if `enter` is true, and again while that yields true and new values";
  let arguments = (ins StaticTensor:$enter, Variadic<StaticTensor>:$initial);
  let results = (outs Variadic<StaticTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "operands attr-dict-with-keyword `:` functional-type(operands, results) $region";
  let hasRegionVerifier = 1;
}

def Sluice_RecordOp : Sluice_Op<"record", "kOpaque", [MemoryEffects<[MemWrite]>]> {
  let summary = "Keeps a value for the backward pass of its loop, on a tape that grows";
  let arguments = (ins StaticTensor:$value, StaticTensor:$iteration, I64Attr:$tape);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

def Sluice_RecallOp : Sluice_Lowered<"recall", "kOpaque", [MemoryEffects<[MemRead]>]> {
  let arguments = (ins StaticTensor:$iteration, I64Attr:$tape);
}

//===------------------------------------------------------------------------------------------===//
// What the passes make
//===------------------------------------------------------------------------------------------===//

def Sluice_PackedMatMulOp : Sluice_Lowered<"packed_matmul", "kContraction"> {
  let summary = "A matmul whose right operand is cut into panels of columns";
  let description = [{
    `lhs`[b, m, k] times `panels`[b, p, k, w] gives [b, m, n], where column j of the right-hand
    matrix is column j % w of panel j / w. The last panel is padded. Panels of a narrower type than
    an f32 `lhs` are widened as they are read. If `lhs` is u8, the panels are i8[b, p, k / 4, 4 * w],
    with four steps of the depth side by side, and the result is i32. If it is bf16, they have two
    steps side by side, as bf16 or in one u32, and the result is f32.

    With `unpacked`, the panels are a view that is better read where it lies than copied. With
    `by_rows`, a row of every batch comes from the same place, so threads should divide the rows.
  }];
  let arguments = (ins StaticTensor:$lhs, StaticTensor:$panels, UnitAttr:$unpacked, UnitAttr:$by_rows);
}

def Sluice_BlockMatMulOp : Sluice_Lowered<"block_matmul", "kContraction"> {
  let summary = "A `packed_matmul` in f32 by the transpose of a `dequantize`, which is never formed";
  let description = [{
    `panels`[1, p, words, 4 * w] has four bytes of each column's codes side by side. `scales` and
    `zero_points` are [1, p, blocks, w], of any type. `lhs` is f32[1, m, k], or the rows of a
    `quantize_runs`, whose runs have `run` elements.
  }];
  let arguments = (ins StaticTensor:$lhs, StaticTensor:$panels, StaticTensor:$scales,
                       StaticTensor:$zero_points, I64Attr:$bits, I64Attr:$run);
}

def Sluice_QuantizeRunsOp : Sluice_Lowered<"quantize_runs", "kSequential"> {
  let summary = "Rounds f32[m, runs, n] to bytes, for a `block_matmul` by codes of so many bits";
  let description = [{
    Each run of the result has n signed bytes, then their scale and their negated sum as f32. The bytes
    are in the order in which the codes come out of a word, when all its bytes are unpacked at once.
  }];
  let arguments = (ins StaticTensor:$input, I64Attr:$bits);
  let members = [{ static constexpr int64_t kTrailerBytes = 8; }];
}

// A transformed tile has side^2 points, and side is tile + window - 1. The axis of tiles may end in
// spare ones, which are zeros.
class Sluice_WinogradOp<string mnemonic, string kind> : Sluice_Lowered<mnemonic, kind> {
  let arguments = (ins StaticTensor:$input, I64Attr:$tile);
}
def Sluice_WinogradInputOp : Sluice_WinogradOp<"winograd_input", !strconcat("kSequential", rereads)> {
  let summary = "Padded images [n, h, w, c] as the transforms of their tiles, [points, tiles, c]";
}
def Sluice_WinogradGradientOp : Sluice_WinogradOp<"winograd_gradient", "kSequential"> {
  let summary = "The adjoint of `winograd_output`, on images that whole tiles cover";
}
def Sluice_WinogradOutputOp : Sluice_Lowered<"winograd_output", "kContraction"> {
  let summary = "Products [points, tiles, c] back as images; the last tiles may overhang";
  let description = [{
    With `to_input` or `to_filter` it is the adjoint of that transform, and a tile becomes a square
    of the side or of the window.

    The result is also the unpadded convolution of `images` with `filter`. It is computed that way
    wherever the transform would not be accurate.
  }];
  let arguments = (ins StaticTensor:$input, StaticTensor:$images, StaticTensor:$filter, I64Attr:$tile,
                       UnitAttr:$to_input, UnitAttr:$to_filter);
}

def Sluice_GemmOp : Sluice_Lowered<"gemm", "kLibraryCall"> {
  let summary = "A matmul for a library, of matrices that lie within its operands, plus a row";
  let description = [{
    The result is [b, m, n]. A layout gives, in elements, where the first matrix starts, and the
    strides of its batch, its rows and its columns. One of the last two is 1. `open` is for the
    depth and then the two layouts.
  }];
  let arguments = (ins StaticTensor:$lhs, StaticTensor:$rhs, Optional<StaticTensor>:$bias, I64Attr:$depth,
                       DenseI64ArrayAttr:$lhs_layout, DenseI64ArrayAttr:$rhs_layout);
}

def Sluice_LibraryConvolutionOp : Sluice_Lowered<"library_convolution", "kLibraryCall"> {
  let summary = "A convolution or one of its gradients for a library, as in executor/cuda/schedule.h";
  let description = [{ `open` is for the sizes of the input and then the output. }];
  let arguments = (ins StaticTensor:$first, StaticTensor:$second, I64Attr:$direction,
                       DenseI64ArrayAttr:$input, DenseI64ArrayAttr:$filter, DenseI64ArrayAttr:$output,
                       DenseI64ArrayAttr:$padding, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, I64Attr:$groups);
}

def Sluice_TiledMatMulOp : Sluice_Lowered<"tiled_matmul", !strconcat("kContraction", rereads)> {
  let summary = "A matmul whose kernel copies tiles of its operands: [b, m, k] times the transpose of [b, n, k]";
  let description = [{
    The result is in the type of the sums. `tiling` is as in compiler/cuda/kernels/tiling.h, for a GPU. With `scores`,
    it is meant to be computed within the `attention` that it leads to.
  }];
  let arguments = (ins StaticTensor:$lhs, StaticTensor:$rhs, DenseI64ArrayAttr:$tiling, UnitAttr:$tf32,
                       UnitAttr:$scores);
}

def Sluice_AttentionOp : Sluice_Lowered<"attention", "kContraction"> {
  let summary = "The softmax of the rows of `scores`[b, m, n], times the transpose of `values`[b, d, n]";
  let description = [{
    Weights are zero where `mask` is false, and with `drops_nans`, where they would be NaN.
    The result is [b / heads, m, heads, d], in f32.
  }];
  let arguments = (ins StaticTensor:$scores, StaticTensor:$values, Optional<StaticTensor>:$mask, UnitAttr:$tf32,
                       UnitAttr:$drops_nans);
}

def Sluice_AppendOp : Sluice_Lowered<"append", "kSequential"> {
  let summary = "Writes `rows` from `start` along an axis of a fetch's buffer, and nothing else";
  let description = [{
    The executor has put the rows before `start` there. Those after the new ones are undefined.
  }];
  let arguments = (ins StaticTensor:$rows, I64Attr:$axis, I64Attr:$start, I64Attr:$fetch);
}

def Sluice_TopKOp : Sluice_Lowered<"top_k", !strconcat("kSequential", rereads)> {
  let summary = "The first columns of an `arg_sort`, found without sorting the rest";
  let arguments = (ins StaticTensor:$input, BoolAttr:$descending);
}

def Sluice_RadixSortOp : Sluice_Lowered<"radix_sort", !strconcat("kSequential", rereads)> {
  let summary = "An `arg_sort` of [rows, n] in the first half of [rows, 2n], whose second is scratch";
  let arguments = (ins StaticTensor:$input, BoolAttr:$descending);
}

def Sluice_MergeRunsOp : Sluice_Lowered<"merge_runs", !strconcat("kSequential", rereads)> {
  let summary = "A pass of a merge sort: each `ways` sorted runs of `run` positions become one run";
  let arguments = (ins StaticTensor:$order, StaticTensor:$input, I64Attr:$run, I64Attr:$ways,
                       BoolAttr:$descending);
}

def Sluice_LinkUpdatesOp : Sluice_Lowered<"link_updates", !strconcat("kSequential", rereads)> {
  let summary = "Chains the updates of a scatter that go to the same row";
  let description = [{
    For n indices, element j of the result is the next position with the same index, or n. Element
    n + j says whether j starts a chain, which no index outside [0, rows) does. The rest is the hash
    table that found them, whose size is a power of two.
  }];
  let arguments = (ins StaticTensor:$indices, I64Attr:$rows);
}

def Sluice_LinkedScatterOp : Sluice_Lowered<"linked_scatter", "kSequential, .takes_indices = true"> {
  let summary = "A scatter that adds, and follows `link_updates` so as to round each row only once";
  let arguments = (ins StaticTensor:$input, StaticTensor:$indices, StaticTensor:$updates, StaticTensor:$links);
}

// Its effect keeps it in its loop.
def Sluice_EntryOp : Sluice_Lowered<"entry", "kOpaque", [MemoryEffects<[MemRead]>]> {
  let summary = "The table's element for this iteration of a loop whose trips have been counted";
  let arguments = (ins StaticTensor:$table);
}

def Sluice_FusionOp : Sluice_Op<"fusion", "kNone", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops that become one kernel; only its operands and its results are in memory";
  let description = [{
    With `rows`, the result is that many runs of elements, each of which shares a reduction. With
    `in_place`, a result has the same buffer as an operand. Only a map can have several results, and
    they have one shape.
  }];
  let arguments = (ins Variadic<StaticTensor>:$inputs, OptionalAttr<I64Attr>:$rows, UnitAttr:$in_place);
  let results = (outs Variadic<StaticTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` attr-dict-with-keyword `:` functional-type($inputs, results) $region
  }];
  let hasRegionVerifier = 1;
}

def Sluice_YieldOp
    : Sluice_Op<"yield", "kNone", [Pure, Terminator, ParentOneOf<["FusionOp", "BranchOp", "LoopOp"]>]> {
  let arguments = (ins Variadic<StaticTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
