use earnest_evidence::generate::{Family, MAX_DIFFICULTY, question};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::solve;

#[test]
fn every_generated_answer_is_derived_a_second_way() {
    let mut rng = StdRng::seed_from_u64(1);
    for family in Family::ALL {
        for difficulty in 0..=MAX_DIFFICULTY {
            for _ in 0..40 {
                let question = question(family, difficulty, &mut rng);
                let solved = solve(&question.prompt).map(|solution| solution.answer);
                assert_eq!(solved, Some(question.answer), "{}", question.prompt);
            }
        }
    }
}

#[test]
fn a_damaged_puzzle_is_solved_or_left_alone() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut left_alone = 0;
    for family in Family::ALL.into_iter().cycle().take(2000) {
        let mut prompt = question(family, 2, &mut rng).prompt;
        let at = rng.random_range(0..prompt.len());
        let damage = ["", "0", "é", "\n", " 9223372036854775807"][rng.random_range(0..5)];
        prompt.replace_range(at..prompt.len().min(at + 3), damage);
        left_alone += usize::from(solve(&prompt).is_none());
    }
    assert!((1..2000).contains(&left_alone));
}
