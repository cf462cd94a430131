//! The predicates as functions generated for the CPU at hand.

use guest_asm::{ExecutableMemory, encode};

use crate::{Error, Predicate, Sequence, Variant};

#[derive(Debug)]
pub struct Characters {
    generated: Option<Generated>,
}

#[derive(Debug)]
struct Generated {
    variant: Variant,
    /// In the order of [`Predicate::ALL`].
    functions: [extern "C" fn(u8) -> bool; 4],
    _memory: ExecutableMemory,
}

impl Characters {
    /// `flag` is `UseCharacterCompareIntrinsics`, if it was set. A machine that is neither s390x
    /// nor ppc64le gets the tables, and refuses to have the flag forced on.
    pub fn new(flag: Option<bool>) -> Result<Self, Error> {
        let variant = match (flag, Variant::host()) {
            (Some(true), None) => return Err(Error::NoIntrinsics),
            (Some(false), _) => None,
            (_, best) => best,
        };
        let generated = variant.map(Generated::new).transpose()?;
        Ok(Self { generated })
    }

    /// `None` if the tables are in use.
    pub fn variant(&self) -> Option<Variant> {
        self.generated.as_ref().map(|generated| generated.variant)
    }

    /// Java's answer for any `int`.
    #[inline]
    pub fn test(&self, predicate: Predicate, code_point: i32) -> bool {
        predicate.guarded(code_point, |byte| self.test_latin1(predicate, byte))
    }

    #[inline]
    pub fn test_latin1(&self, predicate: Predicate, byte: u8) -> bool {
        match &self.generated {
            Some(generated) => generated.functions[predicate as usize](byte),
            None => predicate.test_latin1(byte),
        }
    }
}

impl Generated {
    fn new(variant: Variant) -> Result<Self, Error> {
        let mut code = Vec::new();
        let offsets = Predicate::ALL.map(|predicate| {
            let offset = code.len();
            code.extend(encode(&Sequence::new(predicate, variant).function()));
            offset
        });
        let memory = ExecutableMemory::new(&code)?;
        // SAFETY: the code has this signature and suits this CPU, and the pointers stay private to
        // the value that owns the memory.
        let functions = offsets.map(|offset| unsafe { memory.function(offset) });
        Ok(Self { variant, functions, _memory: memory })
    }
}
