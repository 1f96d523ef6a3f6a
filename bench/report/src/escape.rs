//! Escapes user text for the formats that no library here handles.

pub fn escape_markdown(text: &str) -> String {
    let escape_character = |c: char| match c {
        '\n' | '\r' => " ".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => {
            format!("\\{c}")
        }
        c => c.to_string(),
    };
    text.replace("->", "→").chars().map(escape_character).collect()
}

/// A character that pdfLaTeX cannot typeset goes into `\othertext`, which is defined for XeLaTeX.
pub fn escape_latex(text: &str) -> String {
    let escape_character = |c: char| match c {
        '_' | '%' | '&' | '#' | '$' | '{' | '}' => format!("\\{c}"),
        // These characters could be parsed as part of a preceding `\\`.
        '[' | ']' | '*' => format!("{{{c}}}"),
        c if c.is_control() => " ".into(),
        c => match find_latex_command(c) {
            Some(command) => command.into(),
            None if c.is_ascii() || c.is_alphabetic() && ('À'..='ÿ').contains(&c) => c.into(),
            None => format!("\\othertext{{{c}}}"),
        },
    };
    let escaped: String = text.replace("->", "→").chars().map(escape_character).collect();
    escaped.replace("--", "-\\/-").replace(",,", ",\\/,")
}

fn find_latex_command(c: char) -> Option<&'static str> {
    Some(match c {
        '\\' => "\\textbackslash{}",
        '<' => "\\textless{}",
        '>' => "\\textgreater{}",
        '|' => "\\textbar{}",
        '"' => "\\textquotedbl{}",
        '\'' => "\\textquotesingle{}",
        '`' => "\\textasciigrave{}",
        '~' => "\\textasciitilde{}",
        '^' => "\\textasciicircum{}",
        '±' => "$\\pm$",
        '×' => "$\\times$",
        '→' => "$\\to$",
        '−' => "$-$",
        '–' => "\\textendash{}",
        '…' => "\\dots{}",
        '†' => "\\dag{}",
        '‡' => "\\ddag{}",
        '§' => "\\S{}",
        'λ' => "$\\lambda$",
        'μ' => "$\\mu$",
        'φ' => "$\\varphi$",
        _ => return None,
    })
}

/// Quotes one word for a POSIX shell.
pub fn quote_shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| String::new(), String::from)
}
