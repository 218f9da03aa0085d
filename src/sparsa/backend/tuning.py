"""Every threshold and cost that steers speed, in one record. A `Target` carries the record that suits it.

The defaults were measured with AVX2. Sizes of memory are in bytes, and work is in steps of a plain scalar loop.
"""

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from sparsa.kernel.plan import Plan


class Search(Protocol):
    """Another way to choose among legal plans than the planner's own. Its `repr` goes into the cache key."""

    def order_cost(self, plan: Plan, searches: bool) -> float:
        """Takes a plan with just an order and an output, and whether that order would have to search an input."""
        ...

    def revised(self, plan: Plan) -> Plan: ...


class Tuning(NamedTuple):
    """The thresholds and costs for one machine."""

    search: Search | None = None
    most_effort: int = 2  # LLVM's level of optimization.
    most_inline_steps: int = 8  # A function with more kernels and moves calls a function for each.
    most_calls_in_registers: int = 128  # An entry with more calls keeps its values on the stack.
    fewest_large_points: int = 20_000  # A static kernel with fewer is not worth compiling its faster forms.

    # Loop order: guesses of sizes that are not static, and steps for each update of the result.
    sparse_extent: float = 1e4
    hypersparse_extent: float = 1e9
    dense_extent: float = 32.0
    leaf_entries: float = 16.0
    inner_entries: float = 4.0
    vector_entries: float = 100.0
    conversion_cost: float = 10.0  # For each entry converted.
    append_cost: float = 0.5
    expand_cost: float = 3.0
    scatter_cost: float = 6.0
    collect_cost: float = 25.0
    whole_collect_cost: float = 30.0  # With no level in order, one thread sorts all the terms at once.
    staged_cost: float = 15.0
    revisit_cost: float = 0.2
    stride_cost: float = 2.0
    vector_gain: float = 4.0
    reread_factor: float = 1.5  # A dense loop may be short, which as the outermost leaves threads idle.
    inverted_block_factor: float = 3.0  # A loop within a block, outside that over the blocks, rereads them all.
    longest_crossed: int = 32  # Up to this static extent, each fiber of one input may be tried against all of another.
    most_loops_permuted: int = 4

    # Sinks
    largest_static_workspace: int = 1 << 16  # Up to this many elements, a workspace may span several levels.
    largest_expanded_block: int = 256  # Cells. Larger blocks are listed, so that no workspace has many rows.
    work_per_expanded_entry: float = 1 / 64  # What a workspace that is used once must take in, to be worth clearing.
    largest_dense_extent: int = 1 << 26  # Past this, a static extent makes a kernel hypersparse.
    most_reserved: float = 2.0**26  # Entries. Untouched pages cost nothing, but address space is not endless.
    selected_share: float = 0.125  # Of the entries that a body may drop, those that room is reserved for.
    rearranged_headroom: float = 1.1
    stacked_headroom: float = 1.4  # A buffer that ends over half full is not moved again.

    # Merges and lookups
    gallop_distance: int = 8
    search_ratio: float = 4.0  # Without a table, a level is searched if it is this much longer than the one walked.
    lopsided_ratio: int = (
        16  # Of two segments, one that is this much longer is searched, and neither walked nor tabled.
    )
    most_loops_with_tables: int = 2
    fewest_table_slots: int = 1 << 12
    most_table_slots: int = 1 << 22
    table_slots_an_entry: int = 128

    # Vectors and unrolling. Widths are in registers.
    stream_widths: tuple[int, ...] = (4, 1)
    tile_widths: tuple[int, ...] = (8, 4, 2, 1)  # A tile of the result stays in registers while loops reduce into it.
    jammed_widths: tuple[int, ...] = (2, 1)
    tile_registers: int = 12  # For all the tiles of a block together.
    fewest_tile_lanes: int = 4
    most_tile_widths: int = 6
    most_gathered_lanes: int = 4  # These are loaded one by one, which beats the gather instructions of most CPUs.
    summed_lanes: int | None = 8  # For a walk that sums and overreads. Where masks are cheaper, it is `None`.
    fewest_unpredictable: int = 12_000  # Segments. A branch predictor can learn the lengths of fewer.
    smallest_streamed: int | None = 24 << 20  # A result this large leaves the caches before anything reads it.
    unroll_factor: int = 4
    most_steps_unrolled: int = 16  # Of a loop with constant bounds that asks for it.
    most_ops_unrolled: int = 12
    most_ops_batched: int = 8
    shortest_batched: int = 16
    largest_jammed_block: int = 6
    shortest_transposed: int = 4  # The extent that a dense operand is transposed to get vectors along.
    fewest_transposed_points: int = 50_000

    # Prefetching. Distances are in positions.
    smallest_prefetched: int = 1 << 20  # A buffer under this is taken to be in the cache.
    bucket_distance: int = 16
    row_distance: int = 8
    row_lines: int = 4
    segment_distance: int = 4
    segment_lines: int = 2
    listed_distance: int = 8
    collected_distance: int = 16
    most_collected_in_cache: int = 1 << 14
    sampled_segments: int = 48
    sampled_coordinates: int = 512
    entries_a_sampled_one: int = 64

    # Threads
    grain: float = 9_000.0  # The work that pays for a thread.
    inner_grain: int = 4096  # The same in iterations of an inner loop.
    copy_grain: int = 1 << 15  # In elements copied.
    sort_grain: int = 1 << 14  # In entries sorted.
    append_step: float = 3.0
    expand_step: float = 4.0
    scatter_step: float = 0.4
    collect_step: float = 6.0
    vector_step: float = 0.25
    grains_a_chunk: float = 2.0
    most_chunks: int = 8  # For each thread, unless that makes them too long.
    longest_chunk: float = 2.0**25  # The most work between two polls for Ctrl-C.
    most_polled_chunks: float = 65536.0  # For each thread, however long that leaves them.
    steps_between_polls: int = 1 << 16  # Of an innermost loop.
    work_per_private_entry: float = 2.0
    work_per_workspace_entry: float = 0.25
    task_headroom: float = 1.5  # A task that is fast takes more than its share of the chunks.
    row_block_entries: int = 1 << 16  # For each thread: enough to pay for sharing out, and few enough to stay in cache.
    row_block_cells: int = 1 << 17
    fewest_block_rows: int = 16  # Enough to fill vectors and tiles that lie across the rows.
    most_row_block_growth: int = 8  # From one block to the next, since the rows so far may have been untypical.
    fewest_row_blocks: float = 32.0  # Of a product, if its operands are large enough for the next line.
    row_blocks_a_width: float = 4.0  # For each time that the operands' rows and entries cover the width of a workspace.
    fewest_cells_by_rows: int = 1 << 20  # A smaller product is formed whole.
    least_expansion: float = 2.0  # A dense product is worth avoiding if it is this much larger than its operands.
    blas_block_rows: int = 128  # BLAS packs the other operand anew for each block.
    blas_block_cells: int = 1 << 20
    threaded_blas_block_cells: int = 1 << 23  # The threads of BLAS spin for a while after each call, beside ours.
    whole_over_row_block: int = 8  # Each block pulls what is read whole through the cache again, so grows with that.

    # Layouts for `optimize`. Costs are rough cycles with float64: of a slice, and of a slot in it.
    fewest_inspected: int = 40_000  # With fewer entries, inspecting would cost many products.
    inspected_entries: int = 1024
    fewest_inspected_slices: int = 4
    most_layout_growth: float = 2.0
    least_layout_gain: float = 1.1
    entry_cost: float = 1.4
    row_cost: float = 6.0
    misprediction_cost: float = 10.0
    ell_costs: tuple[float, float] = (30.0, 11.0)
    columns_costs: tuple[float, float] = (15.0, 4.5)
    diagonals_costs: tuple[float, float] = (15.0, 5.0)
    ell_padding: float = 1.1  # Sorting the rows by length leaves little.

    # The runtime library
    smallest_kept: int = 64 << 10  # The allocator keeps freed buffers from this size on.
    most_kept_bytes: int = 512 << 20
    smallest_on_huge_pages: int = 2 << 20
    largest_cleared: int = 32 << 20  # Past this, fresh zero pages beat clearing a kept buffer.
    spins_before_sleep: int = 8192
    spins_between_yields: int = 256  # Yielding lets a thread with work run when there are more threads than cores.
    lightest_without_gil: int = 512  # Elements and extents in all arguments. Below it, the GIL is not worth freeing.
    most_ranked_marks: int = 16
    largest_scanned_marks: int = 1 << 20  # A scan gives more keys than that in order faster, up to this span.
    most_insertion_sorted: int = 24
    radix_bits: int = 11
    most_radix_passes: int = 2
    sort_bucket_bits: int = 8  # A long list is first dealt into buckets, which threads share and a cache holds.

    # MLIR text. A program without arguments is left unoptimized if it stays within the first three.
    most_unoptimized_elements: int = 1 << 20  # In any tensor.
    most_unoptimized_steps: int = 1 << 20  # Of its nested loops, as far as its constants tell.
    largest_unoptimized_file: int = 1 << 16
    most_fused_operands: int = 24  # Past this, a fused kernel takes longer to compile than its parts take to run.
    largest_on_stack: int = 1 << 14

    # Arrays and their graphs
    smallest_hypersparse_extent: int = 1 << 20
    smallest_without_dense_levels: int = 1 << 15  # The same for arrays whose size follows their entries alone.
    hypersparse_ratio: int = 32  # An array is hypersparse if a sparse level's extent is this many times its entries.
    most_fused_leaves: int = 96
    most_fused_sparse_operands: int = 6  # Past this, merging all at once costs more than merging in turn.
    largest_pushed_share: float = 0.125  # Unless it reads a product, a larger selection is not worth copying operands.
    most_pushed_selections: int = 8  # Of one array, or of each other. For more, it is formed.
    most_listed_cells_a_row: int = 4  # Up to here, copying a row and a column for each cell costs less than a product.
    most_cells_swept: int = 4096  # Up to here, visiting every cell of a filled operand costs less than splitting it.
    smallest_copied_by_a_kernel: int = 1 << 16
    most_joined_at_once: int = 4  # Longer lists are joined in rounds, so that their length compiles nothing new.
    most_searched_in_each_fiber: int = 4  # A longer list of indices is applied as a product with a selection matrix.
    most_diagonal_rows_an_entry: int = 4  # Shorter diagonals are added up as COO, where an empty row costs nothing.

    # The order of a contraction. Its costs are about nanoseconds of one core.
    most_factors_searched: int = 5  # More are first contracted greedily.
    most_operands_in_one_nest: int = 6
    least_gain: float = 1.5  # Below it, the order as written stays, and fuses with the operations around it.
    least_guessed_gain: float = 3.0  # The same for an MLIR kernel, whose entries are only guessed.
    step_cost: float = 10_000.0  # Of a step that runs apart from the others.
    dense_cell_cost: float = 0.3
    sparse_point_cost: float = 1.0  # For each pair of entries that meet.
    sparse_entry_cost: float = 6.0  # For each entry that is gathered into a sparse array, or moved.
    most_dense_growth: float = 8.0  # A temporary is dense if that has at most this many cells for each entry.
    double_double_cost: float = 32.0  # Of a plan that runs with twice the digits, as a factor.
    blas_gain: float = 16.0
    blas_call_cost: float = 100.0
