//! The table of functions that a formula may call.

macro_rules! functions {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal,)*) => {
        /// A function of one to three numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Func { $($(#[$doc])* $variant,)* }

        impl Func {
            pub const ALL: &[Func] = &[$(Func::$variant,)*];

            /// The name in the model language.
            pub fn get_name(self) -> &'static str {
                match self { $(Func::$variant => $name,)* }
            }

            /// The number of arguments.
            pub fn get_arity(self) -> usize {
                match self { $(Func::$variant => $arity,)* }
            }
        }
    };
}

functions! {
    Exp "exp" 1,
    Log "log" 1,
    Log1p "log1p" 1,
    Expm1 "expm1" 1,
    Abs "abs" 1,
    Sign "sign" 1,
    Floor "floor" 1,
    Min "min" 2,
    Max "max" 2,
    Sin "sin" 1,
    Cos "cos" 1,
    Tan "tan" 1,
    Asin "asin" 1,
    Acos "acos" 1,
    Atan "atan" 1,
    /// `atan2(y, x)`, the angle of the point (x, y), in (−π, π].
    Atan2 "atan2" 2,
    Sinh "sinh" 1,
    Cosh "cosh" 1,
    Tanh "tanh" 1,
    Asinh "asinh" 1,
    Acosh "acosh" 1,
    Atanh "atanh" 1,
    Sigmoid "sigmoid" 1,
    Logit "logit" 1,
    /// log(1 + eˣ).
    Softplus "softplus" 1,
    Gamma "gamma" 1,
    Lgamma "lgamma" 1,
    Lbeta "lbeta" 2,
    Digamma "digamma" 1,
    Trigamma "trigamma" 1,
    /// `polygamma(order, x)`.
    Polygamma "polygamma" 2,
    Factorial "factorial" 1,
    Choose "choose" 2,
    Erf "erf" 1,
    Erfc "erfc" 1,
    /// The standard Normal distribution function Φ.
    Phi "Phi" 1,
    /// The standard Normal quantile function Φ⁻¹.
    PhiInv "Phiinv" 1,
    /// The standard Normal density φ.
    NormalPdf "normalpdf" 1,
    /// `gammainc(shape, x)`, the regularised lower incomplete gamma function P.
    Gammainc "gammainc" 2,
    /// `betainc(a, b, x)`, the regularised incomplete beta function.
    Betainc "betainc" 3,
    /// `besseli(order, x)`, the modified Bessel function of the first kind.
    Besseli "besseli" 2,
    /// `besselk(order, x)`, the modified Bessel function of the second kind.
    Besselk "besselk" 2,
    /// log Φ(x), finite far into the tail.
    LogPhi "logPhi" 1,
    /// φ(x)/Φ(x), the inverse Mills ratio, which is the derivative of log Φ.
    Mills "mills" 1,
    /// log(1 − eˣ) for x ≤ 0.
    Log1mexp "log1mexp" 1,
    /// log(eᵃ + eᵇ). Either argument may be −∞.
    LogAddExp "logaddexp" 2,
    /// log P(shape, x).
    LogGammainc "loggammainc" 2,
    /// log(1 − P(shape, x)).
    LogGammaincc "loggammaincc" 2,
    LogBetainc "logbetainc" 3,
    /// `logbetainc(a, b, sigmoid(t))`, accurate where sigmoid(t) rounds to 1.
    LogBetaincLogit "logbetainclogit" 3,
    LogBesseli "logbesseli" 2,
    LogBesselk "logbesselk" 2,
    /// `logbesseli(order, x) − x`.
    LogBesselie "logbesselie" 2,
    /// `logbesselk(order, x) + x`.
    LogBesselke "logbesselke" 2,
    /// `stirlerr(k, u)`, the derivative of order k ≤ 2 in u of the error in Stirling's formula for log Γ(1/u).
    StirlingError "stirlerr" 2,
    /// `log1prel(k, z)`, the derivative of order k ≤ 2 of log(1 + z)/z.
    Log1pRel "log1prel" 2,
    /// eˣ − 1 − x.
    Expm1mx "expm1mx" 1,
    /// `isbelow(a, b)`: 1 if a < b, and otherwise 0, also for NaN. It selects between two forms of one
    /// smooth function, so unlike a comparison it marks no kink and is never simplified.
    IsBelow "isbelow" 2,
    Less "<" 2,
    LessEqual "<=" 2,
    Equal "==" 2,
    NotEqual "!=" 2,
    And "and" 2,
    Or "or" 2,
    Not "not" 1,
    /// `if c then a else b`. The branch not taken may be undefined.
    If "if" 3,
}

impl Func {
    /// The function that the model language calls `name`.
    pub fn from_name(name: &str) -> Option<Func> {
        Func::ALL.iter().copied().find(|f| f.get_name() == name)
    }

    /// Whether the result is a truth value, 0 or 1.
    pub fn is_test(self) -> bool {
        use Func::*;
        matches!(self, Less | LessEqual | Equal | NotEqual | And | Or | Not)
    }
}
