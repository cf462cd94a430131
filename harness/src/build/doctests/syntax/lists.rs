//! The syntax that is known to be safe. Whatever these lists lack is compiled alone, on every run.

/// The roots of the standard library's paths.
pub const STD_CRATES: &[&str] = &["std", "core", "alloc"];

/// The standard library's modules that may be used in a shared program, whole.
pub const SHARED_MODULES: &str = "array ascii borrow boxed cell char clone cmp collections convert \
    default error f32 f64 ffi fmt fs future hash hint i8 i16 i32 i64 i128 io isize iter marker mem \
    net num ops option path pin prelude primitive ptr rc result slice str string sync task thread \
    time u8 u16 u32 u64 u128 usize vec";

/// And these parts of the others, whose rest can tell a doctest where it is.
pub const SHARED_ITEMS: &str = "alloc::Layout alloc::alloc alloc::alloc_zeroed alloc::dealloc \
    alloc::realloc any::Any any::TypeId env::consts env::current_dir env::temp_dir env::var \
    env::var_os panic::AssertUnwindSafe panic::RefUnwindSafe panic::UnwindSafe panic::catch_unwind \
    panic::panic_any panic::resume_unwind process::ExitCode process::abort process::exit";

/// The standard library's macros whose result depends on their arguments alone.
pub const SHARED_MACROS: &str = "addr_of addr_of_mut assert assert_eq assert_ne cfg compile_error \
    concat dbg debug_assert debug_assert_eq debug_assert_ne eprint eprintln format format_args \
    matches offset_of panic pin print println ready stringify thread_local todo try unimplemented \
    unreachable vec write writeln";

pub const SHARED_DERIVES: &str = "Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd";

/// Those whose result also depends on where they stand.
pub const ALONE_MACROS: &str = "column file line module_path";

/// Those that read files or variables. They are named so that a library's macro of the same name is
/// not taken for them.
pub const READING_MACROS: &str = "asm env global_asm include include_bytes include_str naked_asm \
    option_env";

/// Those that may drop their arguments, so that a crate named there is not linked.
pub const DROPPING_MACROS: &str = "cfg stringify";

/// Attributes that affect only what they stand on.
pub const SHARED_ATTRIBUTES: &str = "allow cfg cold default deprecated doc inline must_use \
    non_exhaustive repr rustfmt track_caller";

/// The compiler's other attributes that read no file.
pub const ALONE_ATTRIBUTES: &str = "expect export_name feature global_allocator ignore link \
    link_name link_section macro_export macro_use no_implicit_prelude no_main no_mangle no_std \
    panic_handler recursion_limit should_panic target_feature test type_length_limit unsafe used";

/// The attributes that an imported macro can replace.
pub const MACRO_ATTRIBUTES: &str = "default derive global_allocator test";

/// The levels that can turn a lint into an error, if only together with `deny(warnings)`.
pub const STRICT_LEVELS: &str = "deny forbid warn";

/// The lints that may have such a level: they find the same in a public module as at a crate's
/// root, once the root has that level too.
pub const SHARED_LINTS: &str = "dead_code deprecated future_incompatible nonstandard_style \
    rust_2018_idioms unsafe_code unsafe_op_in_unsafe_fn unused unused_assignments unused_imports \
    unused_must_use unused_mut unused_variables warnings";

/// The keywords that mean the same in a module. `crate`, `extern` and `impl` are judged by what
/// stands around them.
pub const SHARED_KEYWORDS: &str = "as async await break const continue dyn else enum false fn for \
    if in let loop match mod move mut pub ref return self Self static struct trait true type \
    unsafe use where while";

/// After these keywords, `!(…)` is a negation. After any other word it calls a macro.
pub const BEFORE_OPERANDS: &str = "break if in match mut return while";

pub const OTHER_KEYWORDS: &str = "crate extern impl macro super";

/// What a library can use to learn where its caller stands, or to run before the fork.
pub const OBSERVERS: &str = "ctor current_exe global_allocator link_section type_name \
    type_name_of_val";

pub fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
