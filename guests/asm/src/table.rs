//! The macro that turns a table of opcodes into encoders.

use crate::operand::Field;

/// Enough rows for every field type to give each of its samples.
pub(crate) const SAMPLE_ROWS: usize = 14;

/// Operands take their samples out of step, so that two swapped fields cannot go unnoticed.
pub(crate) fn next_sample<F: Field>(position: &mut usize) -> F {
    let samples = F::samples();
    *position += 1;
    samples[*position % samples.len()]
}

/// Defines one encoder for each mnemonic, and `samples()`, which calls them all. An instruction
/// therefore cannot be added without being checked against the disassembler.
///
/// A group is a list of operands in assembler order, each with the position of its lowest bit,
/// and then `name = bits with every operand zero`. A string after the name is the mnemonic, where
/// the two differ.
macro_rules! instructions {
    ($target:ident; $($operands:tt { $($(#[$doc:meta])* $name:ident $($text:literal)? = $opcode:expr),* $(,)? })*) => {
        $($(instructions!(@encoder $target $operands $(#[$doc])* $name [$($text)?] $opcode);)*)*

        pub(crate) fn samples() -> Vec<$crate::Insn> {
            (0..$crate::table::SAMPLE_ROWS)
                .flat_map(|_row| [$($(instructions!(@sample _row $name $operands),)*)*])
                .collect()
        }
    };
    (@encoder $target:ident ($($operand:ident: $type:ty => $shift:literal),*)
        $(#[$doc:meta])* $name:ident [$($text:literal)?] $opcode:expr) => {
        $(#[$doc])*
        pub fn $name($($operand: $type),*) -> $crate::Insn {
            $crate::Insn::new(
                $crate::Target::$target,
                $opcode $(| $crate::operand::Field::bits($operand) << $shift)*,
                [$($text,)? stringify!($name)][0],
                &[$($crate::operand::Field::operand($operand)),*],
            )
        }
    };
    (@sample $row:ident $name:ident ($($operand:ident: $type:ty => $shift:literal),*)) => {{
        let mut _position = $row;
        $name($($crate::table::next_sample::<$type>(&mut _position)),*)
    }};
}
pub(crate) use instructions;
