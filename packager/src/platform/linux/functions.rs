//! Lists the functions of an ELF file, so that all of its code has some name.

use std::ops::Range;

use pyembed_format::elf::{Elf, PF_X, Sections};

/// A shorter stretch between two functions is only padding.
const SHORTEST_GAP: u64 = 64;

pub struct Function<'a> {
    /// `None` for code that no symbol names.
    pub name: Option<&'a [u8]>,
    pub addresses: Range<u64>,
}

/// In the order of their addresses, with one name for each.
pub fn of<'a>(elf: &Elf<'a>) -> Vec<Function<'a>> {
    let mut named = Vec::new();
    if let Some(symbols) = Sections::of(elf).and_then(|sections| sections.symbols()) {
        for symbol in symbols.records.iter().filter(|symbol| symbol.is_function()) {
            named.push((symbol, symbols.name(symbol)));
        }
    }
    // Of a function's names, the exported one is the best known.
    named.sort_by_key(|(symbol, _)| (symbol.value.get(), symbol.is_local()));
    named.dedup_by_key(|(symbol, _)| symbol.value);

    let mut functions = Vec::new();
    for load in elf.loads().filter(|load| load.flags.get() & PF_X != 0) {
        let code = load.address.get()..load.data_end();
        let mut covered = code.start;
        for (symbol, name) in &named {
            let start = symbol.value.get();
            if code.contains(&start) {
                let end = start.saturating_add(symbol.size.get()).min(code.end);
                functions.extend(gap(covered..start));
                functions.push(Function {
                    name: Some(name),
                    addresses: start..end,
                });
                covered = covered.max(end);
            }
        }
        functions.extend(gap(covered..code.end));
    }
    functions
}

fn gap(addresses: Range<u64>) -> Option<Function<'static>> {
    (addresses.end >= addresses.start + SHORTEST_GAP).then_some(Function {
        name: None,
        addresses,
    })
}
