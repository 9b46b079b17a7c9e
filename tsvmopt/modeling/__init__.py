"""The language of declarations, and the problems that they are bound into."""

from tsvmopt.modeling.binding import Block
from tsvmopt.modeling.declaration import Declaration, Role, Trace
from tsvmopt.modeling.errors import DeclarationError
from tsvmopt.modeling.problem import Problem, Term

__all__ = ["Block", "Declaration", "DeclarationError", "Problem", "Role", "Term", "Trace"]
