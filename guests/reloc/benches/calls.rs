//! A thousand calls of a two-instruction function, in each form.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/execution/machine.rs"]
mod machine;

use guest_asm::Target;
use guest_reloc::{CallForm, Callee, CodeBuffer, Options};
use machine::{Machine, Native};

fn main() {
    if Target::NATIVE.is_none() {
        return eprintln!("skipped: executes s390x or ppc64le code");
    }
    let mut buffer = CodeBuffer::default();
    let callee = buffer.here();
    buffer.extend(Native::returning(0));
    let entry = buffer.here();
    Native::enter(&mut buffer);
    let calls: Vec<_> = (0..1000).map(|_| buffer.call(Callee::Label(callee))).collect();
    Native::return_sum(&mut buffer);

    for (name, form) in [("1000 near calls", CallForm::Near), ("1000 far calls", CallForm::Far)] {
        let options = Options { near_calls: form == CallForm::Near, ..Options::default() };
        let blob = buffer.install(options).unwrap();
        assert!(calls.iter().all(|&call| blob.call_form(call) == form));
        // SAFETY: the code follows the C ABI, and the blob outlives the benchmark.
        let function: extern "C" fn() -> u64 =
            unsafe { blob.memory().function(blob.label_offset(entry).unwrap()) };
        xarch_count::bench(name, || function());
    }
}
